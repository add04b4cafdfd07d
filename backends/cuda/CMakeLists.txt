if(NOT AXFOLD_CUDA)
  axfold_not_built(CUDA "this build turned it off (AXFOLD_CUDA)")
  return()
endif()

# NVIDIA's installers leave nvcc off the PATH.
find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER $ENV{CUDACXX})
endif()
if(NOT CMAKE_CUDA_COMPILER)
  axfold_not_built(CUDA "nvcc was not found at build time: install the CUDA toolkit and build again")
  return()
endif()

# An nvcc that is too old, or that rejects this host compiler, should cost one backend only.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/probe.cu
     "__global__ void probe(const __grid_constant__ int x) {}\n")
if(CMAKE_CUDA_HOST_COMPILER)
  set(host_compiler -ccbin ${CMAKE_CUDA_HOST_COMPILER})
endif()
if(NOT AXFOLD_NVCC_WORKS)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} ${host_compiler} -std=c++17 -arch=sm_90 -c probe.cu
                  WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} RESULT_VARIABLE failed
                  OUTPUT_QUIET ERROR_VARIABLE complaint)
  if(failed)
    message(STATUS "${complaint}")
    axfold_not_built(CUDA "nvcc could not compile at build time: it needs CUDA 11.8 or newer and a C++ compiler that it supports")
    return()
  endif()
  set(AXFOLD_NVCC_WORKS ON CACHE INTERNAL "")
endif()
axfold_not_built(CUDA "")

# Machine code up to Hopper; later cards compile the PTX when they first run it.
set(CMAKE_CUDA_ARCHITECTURES "75-real;80-real;90" CACHE STRING "GPU architectures")
enable_language(CUDA)

file(GLOB sources CONFIGURE_DEPENDS *.cu)
add_library(axfold_cuda MODULE ${sources})
set_target_properties(axfold_cuda PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static
                      CUDA_VISIBILITY_PRESET hidden)
target_compile_options(axfold_cuda PRIVATE -fmad=false -Xcompiler=-ffp-contract=off,-Wall,-Wextra
                       -Xfatbin=-compress-all)
if(AXFOLD_WERROR)
  target_compile_options(axfold_cuda PRIVATE -Werror=all-warnings -Xcompiler=-Werror)
endif()
axfold_module(axfold_cuda)
