include(GNUInstallDirs)

install(TARGETS walcat)

# The drop-in name gets a folder of its own, so that it never replaces the system's program.
set(drop_in_dir libexec/walcat)
file(RELATIVE_PATH drop_in_target
     "${CMAKE_INSTALL_PREFIX}/${drop_in_dir}" "${CMAKE_INSTALL_FULL_BINDIR}/walcat")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${drop_in_dir}")
file(CREATE_LINK "${drop_in_target}" "${PROJECT_BINARY_DIR}/${drop_in_dir}/pg_recvlogical" SYMBOLIC)
install(FILES "${PROJECT_BINARY_DIR}/${drop_in_dir}/pg_recvlogical" DESTINATION ${drop_in_dir})
