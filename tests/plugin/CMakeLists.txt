foreach(name table calls files)
  axfold_test(plugin_${name} SOURCES test_${name}.c)
  add_dependencies(test_plugin_${name} axfold_plugin)
endforeach()

axfold_test(plugin_tiles SOURCES test_tiles.c LIBRARIES axfold_core)
axfold_test(plugin_sparse SOURCES test_sparse.c LIBRARIES axfold_core)

axfold_test(plugin_device SOURCES test_device.c LIBRARIES axfold_core)
add_library(pretend_device MODULE pretend_device.c)
target_link_libraries(pretend_device PRIVATE axfold_cpu)
set_target_properties(pretend_device PROPERTIES OUTPUT_NAME axfold_cuda
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(test_plugin_device pretend_device)

add_test(NAME plugin_exports
         COMMAND ${CMAKE_NM} --dynamic --defined-only $<TARGET_FILE:axfold_plugin>)
set_tests_properties(plugin_exports PROPERTIES
                     PASS_REGULAR_EXPRESSION "^[0-9a-f]+ T axfold_entry\n$")

axfold_test(plugin_gsl SOURCES test_gsl.c LIBRARIES axfold_core)

# What the plugin neither imports nor exports, a host can neither displace nor share.
add_test(NAME plugin_imports
         COMMAND ${CMAKE_NM} --dynamic --undefined-only $<TARGET_FILE:axfold_plugin>)
set_tests_properties(plugin_imports PROPERTIES FAIL_REGULAR_EXPRESSION " (gsl_|cblas_|hypot)")
