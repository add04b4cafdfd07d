foreach(name table calls files)
  axfold_test(plugin_${name} SOURCES test_${name}.c)
  add_dependencies(test_plugin_${name} axfold_plugin)
endforeach()

axfold_test(plugin_tiles SOURCES test_tiles.c LIBRARIES axfold_core)

add_test(NAME plugin_exports
         COMMAND ${CMAKE_NM} --dynamic --defined-only $<TARGET_FILE:axfold_plugin>)
set_tests_properties(plugin_exports PROPERTIES
                     PASS_REGULAR_EXPRESSION "^[0-9a-f]+ T axfold_entry\n$")
