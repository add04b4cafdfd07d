cmake_minimum_required(VERSION 3.18)
project(axfold VERSION 1.0.0 LANGUAGES C
        DESCRIPTION "Correctly rounded sums over HDF5 arrays, on CPU and GPU")

option(AXFOLD_CUDA "Build the CUDA backend if nvcc is found" ON)
option(AXFOLD_OPENMP "Build the OpenMP backend if the compiler has OpenMP" ON)
set(AXFOLD_SIMD "avx2;avx512" CACHE STRING "The x86-64 paths to build beside the portable one")
option(AXFOLD_TESTS "Build the tests if CMocka and MPFR are found" ON)
option(AXFOLD_REQUIRE_BACKENDS "Fail rather than build without CUDA or OpenMP offload" OFF)
option(AXFOLD_WERROR "Treat compiler warnings as errors" OFF)
option(AXFOLD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(AXFOLD_FUZZ "Build the fuzz targets; it takes clang and AXFOLD_SANITIZE" OFF)

include(cmake/Flags.cmake)
include(cmake/Folders.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
include(cmake/Gsl.cmake)
include(cmake/Hdf5.cmake)

add_library(axfold_header INTERFACE)
target_include_directories(axfold_header INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/plugin/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(axfold_header INTERFACE $<INSTALL_INTERFACE:${CMAKE_DL_LIBS}>)

add_subdirectory(io)
add_subdirectory(backends)
add_subdirectory(plugin)
add_subdirectory(workflows)
add_subdirectory(workflows/python)
include(cmake/Install.cmake)
include(cmake/Package.cmake)

if(AXFOLD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
