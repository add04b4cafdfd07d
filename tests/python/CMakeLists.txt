if(NOT TARGET axfold_python)
  add_test(NAME python COMMAND sh -c
           "echo 'no Python 3.10 with its headers'; test \"$AXFOLD_REQUIRE_TOOLS\" != 1 && exit 77")
  set_tests_properties(python PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()
get_target_property(python axfold_python INTERPRETER)
set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python PYTHONDONTWRITEBYTECODE=1)

add_custom_target(python_stub VERBATIM
  COMMAND ${CMAKE_COMMAND} -E env ${environment} ${python} ${CMAKE_CURRENT_SOURCE_DIR}/make_stub.py
          ${PROJECT_SOURCE_DIR}/workflows/python/axfold/_operations.pyi)
add_dependencies(python_stub axfold_python)

list(APPEND environment PRETEND_MODULE=$<TARGET_FILE:pretend_device>)
if(AXFOLD_SANITIZE)
  if(NOT CMAKE_C_COMPILER_ID STREQUAL "GNU")
    return()
  endif()
  # Python itself is not instrumented, and does not free everything at its exit.
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so OUTPUT_VARIABLE asan
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libstdc++.so OUTPUT_VARIABLE cxx
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(APPEND environment LD_PRELOAD=${asan}:${cxx} ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc)
  set(chosen test_arrays.py test_calls.py test_files.py test_masks.py test_operations.py
             test_pretend_gpu.py)
else()
  add_test(NAME python_pip COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pip_install ${python})
  set_tests_properties(python_pip PROPERTIES SKIP_RETURN_CODE 77 COST 100)
endif()

add_test(NAME python COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${python} ${chosen}
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(python PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
