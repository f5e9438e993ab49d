set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The walcat developers")
set(CPACK_PACKAGE_DESCRIPTION
    "walcat takes every command line of pg_recvlogical. It also writes JSON without
a server extension, delivers exactly once to a file or to Kafka, and looks after
replication slots.")
set(CPACK_PACKAGE_FILE_NAME walcat-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/debian.cmake")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS jq)

include(CPack)
