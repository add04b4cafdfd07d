# Compiler settings for the whole project.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 AXFOLD_VERSION="${PROJECT_VERSION}")

# A fused multiply-add that the source did not ask for would break the error-free sums.
set(c_flags -ffp-contract=off -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes)
if(AXFOLD_WERROR)
  list(APPEND c_flags -Werror)
endif()
if(AXFOLD_SANITIZE)
  list(APPEND c_flags -fsanitize=address,undefined -fno-sanitize-recover=all
       -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_flags}>")

# Links a library that is opened with dlopen and exports one symbol. It is never unmapped: HDF5,
# CUDA and libgomp all leave threads or thread destructors behind that would crash after dlclose.
function(axfold_export_only target symbol)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.exports)
  file(GENERATE OUTPUT ${script} CONTENT "{ global: ${symbol}; local: *; };\n")
  target_link_options(${target} PRIVATE LINKER:--version-script=${script} LINKER:-z,nodelete)
  # A symbol that is missing should fail the build, and not dlopen. clang's sanitizers leave theirs.
  if(NOT AXFOLD_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()
