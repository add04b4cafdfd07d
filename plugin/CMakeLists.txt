file(GLOB sources CONFIGURE_DEPENDS *.c ops/*.c)
list(FILTER sources EXCLUDE REGEX "/entry[.]c$")
add_library(axfold_core STATIC ${sources})
target_link_libraries(axfold_core PUBLIC axfold_cpu axfold_io axfold_gsl ${CMAKE_DL_LIBS})
target_compile_definitions(axfold_core PRIVATE
  AXF_CUDA_NOT_BUILT="${AXFOLD_CUDA_NOT_BUILT}" AXF_OPENMP_NOT_BUILT="${AXFOLD_OPENMP_NOT_BUILT}")

add_library(axfold_plugin MODULE entry.c)
set_target_properties(axfold_plugin PROPERTIES OUTPUT_NAME axfold)
target_link_libraries(axfold_plugin PRIVATE axfold_core)
add_dependencies(axfold_plugin axfold_modules)
axfold_export_only(axfold_plugin axfold_entry)
