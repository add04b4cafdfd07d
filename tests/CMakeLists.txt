pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
pkg_check_modules(MPFR IMPORTED_TARGET mpfr gmp)
if(NOT CMOCKA_FOUND OR NOT MPFR_FOUND)
  message(STATUS "Axfold: no tests, as CMocka, MPFR or GMP is missing")
  return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_library(test_support STATIC support/fixtures.c support/host.c support/sparse.c)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC axfold_header axfold_hdf5 PkgConfig::CMOCKA
                      Threads::Threads ${CMAKE_DL_LIBS} m)

# axfold_test(NAME SOURCES a.c ... [LIBRARIES lib ...]) builds test_NAME and gives it to ctest.
function(axfold_test name)
  cmake_parse_arguments(TEST "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(test_${name} ${TEST_SOURCES})
  target_link_libraries(test_${name} PRIVATE test_support ${TEST_LIBRARIES})
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

add_subdirectory(io)
add_subdirectory(plugin)
add_subdirectory(conformance)
add_subdirectory(command)
add_subdirectory(engines)
add_subdirectory(install)
add_subdirectory(python)

# The benchmark compiles its peers itself, for the machine at hand. This puts them under the warnings.
find_package(OpenMP QUIET COMPONENTS C)
if(OpenMP_C_FOUND)
  add_library(bench_plain OBJECT bench/gmp_sum.c bench/plain.c bench/plain_spins.c)
  target_link_libraries(bench_plain PRIVATE OpenMP::OpenMP_C)
endif()

add_subdirectory(fuzz)
