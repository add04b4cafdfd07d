add_library(axfold_backend_header INTERFACE)
target_include_directories(axfold_backend_header INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(axfold_backend_header INTERFACE axfold_header)

# A file that uses vector.h holds inner loops.
file(GLOB cpu_sources CONFIGURE_DEPENDS cpu/*.c)
set(cpu_loops "")
foreach(source ${cpu_sources})
  file(STRINGS ${source} uses_vectors REGEX "^#include .*cpu/vector[.]h")
  if(uses_vectors)
    list(APPEND cpu_loops ${source})
  endif()
endforeach()
list(REMOVE_ITEM cpu_sources ${cpu_loops})

add_library(axfold_cpu STATIC pool.c ${cpu_sources})
target_link_libraries(axfold_cpu PUBLIC axfold_backend_header Threads::Threads m)

# The inner loops, once for each instruction set. Without traps to preserve, the compiler may
# evaluate both sides of a choice, which is what lets it vectorise them.
function(axfold_cpu_path path)
  add_library(axfold_cpu_${path} OBJECT ${cpu_loops})
  target_link_libraries(axfold_cpu_${path} PRIVATE axfold_backend_header)
  target_compile_definitions(axfold_cpu_${path} PRIVATE CPU_PATH_${path})
  target_compile_options(axfold_cpu_${path} PRIVATE -fno-trapping-math -fno-math-errno ${ARGN})
  target_sources(axfold_cpu PRIVATE $<TARGET_OBJECTS:axfold_cpu_${path}>)
endfunction()

set_source_files_properties(cpu/dot_lanes.c cpu/lanes.c PROPERTIES COMPILE_OPTIONS -frounding-math)
axfold_cpu_path(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  # Interleaving the long chains of dependent adds lets a CPU overlap them.
  set(avx2 -mavx2 -mfma -mf16c)
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    list(APPEND avx2 -fschedule-insns -fsched-pressure)
  endif()
  set(avx512 ${avx2} -mavx512f -mavx512dq -mavx512vl -mavx512bw)
  foreach(path avx2 avx512)
    if(path IN_LIST AXFOLD_SIMD)
      axfold_cpu_path(${path} ${${path}})
      target_compile_definitions(axfold_cpu PRIVATE CPU_HAS_${path})
      # Optimising instrumented loops is slow, and beside a faster path the portable one hardly runs.
      target_compile_options(axfold_cpu_portable PRIVATE $<$<BOOL:${AXFOLD_SANITIZE}>:-O0>)
    endif()
  endforeach()
endif()

# Each module sets AXFOLD_<NAME>_NOT_BUILT to its reason for staying out, which `axfold devices`
# shows, and adds itself to this target otherwise.
add_custom_target(axfold_modules)

function(axfold_module target)
  target_link_libraries(${target} PRIVATE axfold_backend_header)
  axfold_export_only(${target} axfold_backend_module)
  add_dependencies(axfold_modules ${target})
endfunction()

function(axfold_lacking text)
  if(AXFOLD_REQUIRE_BACKENDS)
    message(FATAL_ERROR "Axfold: ${text}")
  endif()
  message(NOTICE "Axfold: ${text}")
endfunction()

function(axfold_not_built name reason)
  set(AXFOLD_${name}_NOT_BUILT "${reason}" CACHE INTERNAL "")
  if(reason)
    # One from an earlier configuration would still be loaded.
    string(TOLOWER ${name} module)
    file(REMOVE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libaxfold_${module}.so)
    axfold_lacking("no ${name} backend: ${reason}")
  endif()
endfunction()

add_subdirectory(cuda)
add_subdirectory(openmp)
