set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Most of a file's compile time goes to the libraries' headers, so a folder is compiled as one.
option(CMAKE_UNITY_BUILD "Compile each folder as one unit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release or RelWithDebInfo" FORCE)
endif()

# Designated initializers that leave the other members at their defaults are the house style.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wnon-virtual-dtor
                    -Wno-missing-field-initializers)
# libstdc++ 12's stable_sort calls a function that it deprecates. g++ reports our own uses.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
# With assertions on, g++ 12 sees an overflow in fmt 9 that fmt has just ruled out.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
add_compile_definitions(_FILE_OFFSET_BITS=64)

set(WALCAT_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")
if(WALCAT_SANITIZE)
  add_compile_options(-fsanitize=${WALCAT_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # Relocating the sanitizers' tables would take as long as all the rest of a start.
  add_link_options(-fsanitize=${WALCAT_SANITIZE} -no-pie)
endif()
