# Hosts. They see only the public header, and find the plugin when they run.

pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)

add_executable(axfold
  host/console.c host/convert.c host/document.c host/flags.c host/handover.c host/inspect.c
  host/invoke.c host/json.c host/literal.c host/main.c host/manual.c host/matrix.c host/names.c
  host/node.c host/number.c host/operand.c host/plan.c host/plugins.c host/print.c host/recipe.c
  host/report.c host/run.c host/scope.c host/text.c host/variables.c host/workflow.c)
target_link_libraries(axfold PRIVATE axfold_header PkgConfig::YAML ${CMAKE_DL_LIBS} m)

foreach(example minimal_host make_particles)
  add_executable(${example} examples/${example}.c)
  target_link_libraries(${example} PRIVATE axfold_header ${CMAKE_DL_LIBS})
endforeach()
target_link_libraries(make_particles PRIVATE m)
