foreach(name table calls files)
  axfold_test(plugin_${name} SOURCES test_${name}.c)
  add_dependencies(test_plugin_${name} axfold_plugin)
endforeach()

axfold_test(plugin_tiles SOURCES test_tiles.c LIBRARIES axfold_core)
axfold_test(plugin_sparse SOURCES test_sparse.c LIBRARIES axfold_core)
axfold_test(plugin_gsl SOURCES test_gsl.c LIBRARIES axfold_core)
axfold_test(plugin_lock SOURCES test_lock.c LIBRARIES axfold_io axfold_hdf5)
axfold_test(plugin_limits SOURCES test_limits.c LIBRARIES axfold_core)
add_dependencies(test_plugin_limits axfold_plugin)

axfold_test(plugin_device SOURCES test_device.c LIBRARIES axfold_core)
add_library(pretend_device MODULE pretend_device.c)
target_include_directories(pretend_device PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(pretend_device PRIVATE axfold_cpu)
set_target_properties(pretend_device PROPERTIES OUTPUT_NAME axfold_cuda
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(test_plugin_device pretend_device)

# ---- A good guest: one table of small calls, in hosts of every kind ----

add_library(guest_calls STATIC guest/calls.c guest/inputs.c guest/table.c)
target_include_directories(guest_calls PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(guest_calls PUBLIC axfold_header PkgConfig::CMOCKA ${CMAKE_DL_LIBS} m)
add_dependencies(guest_calls axfold_plugin)

pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
add_executable(test_guest guest/allocator.c guest/faults.c guest/loading.c guest/main.c
               guest/modes.c guest/neighbours.c guest/points.c guest/streams.c guest/threads.c
               ${PROJECT_SOURCE_DIR}/io/binding.c)
target_include_directories(test_guest SYSTEM PRIVATE ${GSL_INCLUDE_DIRS})
target_link_libraries(test_guest PRIVATE guest_calls test_support ${GSL_LINK_LIBRARIES}
                      PkgConfig::DEFLATE)

set(plugin_copy ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/libaxfold.so)
add_custom_command(OUTPUT ${plugin_copy} DEPENDS axfold_plugin
                   COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:axfold_plugin> ${plugin_copy})
find_program(AXFOLD_LOCALEDEF localedef)
if(AXFOLD_LOCALEDEF AND EXISTS /usr/share/i18n/locales/tr_TR)
  set(locale ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/locales/comma)
  file(MAKE_DIRECTORY ${locale})
  add_custom_command(OUTPUT ${locale}/LC_NUMERIC
                     COMMAND ${AXFOLD_LOCALEDEF} -i tr_TR -f ISO-8859-9 ${locale})
  set(locale_file ${locale}/LC_NUMERIC)
endif()
add_custom_target(guest_files DEPENDS ${plugin_copy} ${locale_file})
add_dependencies(test_guest guest_files pretend_device)

foreach(target cpu pretend openmp cuda)
  add_test(NAME guest_${target} COMMAND test_guest ${target})
  set_tests_properties(guest_${target} PROPERTIES SKIP_RETURN_CODE 77
                       FAIL_REGULAR_EXPRESSION "HDF5-DIAG|HDF5: infinite loop")
endforeach()

add_library(other_hdf5 MODULE other_hdf5.c)
set_target_properties(other_hdf5 PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_executable(test_other_hdf5 test_other_hdf5.c ../support/host.c)
target_link_libraries(test_other_hdf5 PRIVATE guest_calls)
add_dependencies(test_other_hdf5 other_hdf5)
foreach(order first loaded used)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/other_hdf5_${order})
  file(MAKE_DIRECTORY ${folder})
  add_test(NAME guest_other_hdf5_${order} WORKING_DIRECTORY ${folder}
           COMMAND test_other_hdf5 $<TARGET_FILE:other_hdf5> ${order})
endforeach()

# ---- What a release has promised ----

# This host never sees today's header.
add_executable(test_frozen frozen/host.c frozen/layout.c)
target_include_directories(test_frozen PRIVATE frozen ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_frozen PRIVATE PkgConfig::CMOCKA ${CMAKE_DL_LIBS})
add_dependencies(test_frozen axfold_plugin)
add_test(NAME plugin_frozen
         COMMAND test_frozen $<TARGET_FILE:axfold_plugin> ${CMAKE_CURRENT_SOURCE_DIR}/frozen/names.txt)

# Today's header against the same numbers, as C and as C++.
target_sources(test_plugin_table PRIVATE frozen/layout.c)
find_program(AXFOLD_CXX NAMES c++ g++ clang++)
if(AXFOLD_CXX)
  add_test(NAME plugin_header_as_cxx
           COMMAND ${AXFOLD_CXX} -x c++ -std=c++11 -fsyntax-only -Wall -Wextra -Wpedantic -Werror
                   -I${PROJECT_SOURCE_DIR}/plugin/include -include axfold/helpers.h
                   ${CMAKE_CURRENT_SOURCE_DIR}/frozen/layout.c)
else()
  add_test(NAME plugin_header_as_cxx
           COMMAND sh -c "echo there is no C++ compiler; test -n \"$AXFOLD_REQUIRE_TOOLS\" || exit 77; exit 1")
  set_tests_properties(plugin_header_as_cxx PROPERTIES SKIP_RETURN_CODE 77)
endif()

function(check_symbols name export own_code)
  if(TARGET axfold_${name})
    add_test(NAME ${name}_symbols
             COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:axfold_${name}>
                     -DEXPORT=${export} -DOWN_CODE=${own_code}
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/symbols.cmake)
  endif()
endfunction()
check_symbols(plugin axfold_entry ON)
check_symbols(openmp axfold_backend_module ON)
check_symbols(cuda axfold_backend_module OFF)
