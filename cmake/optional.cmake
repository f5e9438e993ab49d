find_package(PkgConfig QUIET)

# The option WALCAT_<name> is on only if the library is found. PkgConfig::<name> then links it.
function(walcat_optional name flag module)
  option(WALCAT_${name} "Build ${flag} if ${module} is found" ON)
  if(WALCAT_${name} AND PKG_CONFIG_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  endif()
  if(NOT TARGET PkgConfig::${name})
    set(WALCAT_${name} OFF)
    set(WALCAT_${name} OFF PARENT_SCOPE)
  endif()
  message(STATUS "Building with ${flag}: ${WALCAT_${name}}")
endfunction()

walcat_optional(KAFKA --kafka rdkafka>=2.0)
# prometheus-cpp serves only metrics, so /healthz goes to the web server beneath it.
find_library(CIVETWEB civetweb)
find_library(CIVETWEB_CPP civetweb-cpp)
if(NOT CIVETWEB OR NOT CIVETWEB_CPP)
  set(WALCAT_METRICS OFF)
endif()
walcat_optional(METRICS --metrics-listen prometheus-cpp-pull>=1.0)
