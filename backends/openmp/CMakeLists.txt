if(NOT AXFOLD_OPENMP)
  axfold_not_built(OPENMP "this build turned it off (AXFOLD_OPENMP)")
  return()
endif()
find_package(OpenMP QUIET COMPONENTS C)
if(NOT OpenMP_C_FOUND OR OpenMP_C_VERSION VERSION_LESS 4.5)
  axfold_not_built(OPENMP "the C compiler had no OpenMP 4.5 at build time")
  return()
endif()
axfold_not_built(OPENMP "")

set(AXFOLD_OFFLOAD_FLAGS "auto" CACHE STRING
    "Compiler flags for OpenMP offload: auto (gcc for NVIDIA), none, or a list of your own")

set(flags ${AXFOLD_OFFLOAD_FLAGS})
if(flags STREQUAL "auto")
  set(flags none)
  # Sanitizers have no runtime on a device.
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT AXFOLD_SANITIZE)
    # CUDA 13 no longer assembles gcc's default sm_35. Hardening has no meaning on the device.
    set(nvptx -foffload=nvptx-none -foffload-options=-lm -foffload-options=nvptx-none=-misa=sm_75
        -fcf-protection=none -fno-stack-protector)
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/probe.c
         "int main(void) {\n#pragma omp target\n{}\nreturn 0;\n}\n")
    execute_process(COMMAND ${CMAKE_C_COMPILER} -fopenmp ${nvptx} probe.c -o probe
                    WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} RESULT_VARIABLE failed
                    OUTPUT_QUIET ERROR_QUIET)
    if(NOT failed)
      set(flags ${nvptx})
    endif()
  endif()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(axfold_openmp MODULE ${sources})
if(flags STREQUAL "none")
  axfold_lacking("no offload compiler (./dev offload), so the OpenMP backend runs on the host")
  set(flags $<$<C_COMPILER_ID:GNU>:-foffload=disable>)
else()
  target_compile_definitions(axfold_openmp PRIVATE AXF_OFFLOADS)
  # In every build type: only unrolling keeps the kernels' small arrays in registers, and on the
  # device an array in memory gives wrong sums (see common/kernels.h).
  list(APPEND flags -O3)
endif()
target_compile_options(axfold_openmp PRIVATE ${flags})
target_link_options(axfold_openmp PRIVATE ${OpenMP_C_FLAGS} ${flags})
target_link_libraries(axfold_openmp PRIVATE OpenMP::OpenMP_C m)
axfold_module(axfold_openmp)
