# These install the build as it is into a folder of their own, move that, and use it as a stranger.

# A program without the sanitizers cannot load a plugin with them, and a tree that has a folder
# outside its prefix cannot move.
if(AXFOLD_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()
foreach(folder BINDIR LIBDIR LIBEXECDIR INCLUDEDIR DATADIR MANDIR DOCDIR)
  if(IS_ABSOLUTE ${CMAKE_INSTALL_${folder}})
    return()
  endif()
  list(APPEND settings ${folder}=${CMAKE_INSTALL_${folder}})
endforeach()
set(tree "${CMAKE_CURRENT_BINARY_DIR}/moved tree")
list(APPEND settings "TREE=${tree}" PREFIX=${CMAKE_INSTALL_PREFIX} SOURCE=${PROJECT_SOURCE_DIR}
     BUILD=${PROJECT_BINARY_DIR} CC=${CMAKE_C_COMPILER} CMAKE=${CMAKE_COMMAND}
     CPACK=${CMAKE_CPACK_COMMAND} PKG_CONFIG=${PKG_CONFIG_EXECUTABLE} VERSION=${PROJECT_VERSION})

function(axfold_install_test name script)
  add_test(NAME install_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${name})
  set_tests_properties(install_${name} PROPERTIES ENVIRONMENT "${settings}" SKIP_RETURN_CODE 77
                       TIMEOUT 300 ${ARGN})
endfunction()

axfold_install_test(setup tree FIXTURES_SETUP installed RESOURCE_LOCK install_manifest)
foreach(name moved man_page)
  axfold_install_test(${name} tree FIXTURES_REQUIRED installed)
endforeach()
foreach(name runtime tarball deb)
  axfold_install_test(${name} tree RESOURCE_LOCK install_manifest)
endforeach()
foreach(name cmake_package pkg_config refusals growth manual)
  axfold_install_test(${name} plugins FIXTURES_REQUIRED installed)
endforeach()
foreach(shell bash zsh fish)
  axfold_install_test(${shell} completion.py FIXTURES_REQUIRED installed)
endforeach()
