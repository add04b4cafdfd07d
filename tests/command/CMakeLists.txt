# These tests run the real command, as a user does.

add_library(guest_plugin MODULE guest_plugin.c)
target_link_libraries(guest_plugin PRIVATE axfold_header)
set_target_properties(guest_plugin PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

add_library(command_support STATIC command.c)
target_link_libraries(command_support PUBLIC test_support)
target_compile_definitions(command_support PUBLIC
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" BUILD_FOLDER="${PROJECT_BINARY_DIR}"
  GUEST_PLUGIN="$<TARGET_FILE:guest_plugin>" SANITIZED=$<BOOL:${AXFOLD_SANITIZE}>)
add_dependencies(command_support axfold axfold_plugin guest_plugin minimal_host make_particles)

file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
  string(REGEX REPLACE ".*/test_(.*)[.]c$" "\\1" name ${source})
  axfold_test(command_${name} SOURCES ${source} LIBRARIES command_support PkgConfig::MPFR)
endforeach()
