file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(test_conformance ${sources})
target_link_libraries(test_conformance PRIVATE test_support PkgConfig::MPFR)
add_dependencies(test_conformance axfold_plugin)

foreach(target cpu-portable cpu-avx2 cpu-avx512 openmp-host openmp-device cuda)
  add_test(NAME conformance-${target} COMMAND test_conformance ${target})
  set_tests_properties(conformance-${target} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
