cmake_minimum_required(VERSION 3.22)
project(gpuwhy VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
option(CMAKE_UNITY_BUILD "Compile each folder as one file: a faster build, and slower edits" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(GPUWHY_WERROR "Treat compiler warnings as errors" OFF)
option(GPUWHY_TESTS "Build the tests" ON)
option(GPUWHY_FUZZ "Link the fuzzer; scripts/fuzz sets this" OFF)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections
                    -fdata-sections $<$<BOOL:${GPUWHY_WERROR}>:-Werror>)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)
include(cmake/Kernels.cmake)

add_subdirectory(src)
add_subdirectory(examples)
if(GPUWHY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
