# Defines axfold_gsl: a private copy of GSL and of its BLAS. With the shared ones, the host would
# share GSL's error handler, and a BLAS that it had loaded would displace GSL's and change the bits.

pkg_check_modules(GSL REQUIRED gsl)
find_library(AXFOLD_GSL_ARCHIVE libgsl.a HINTS ${GSL_LIBDIR})
find_library(AXFOLD_GSL_BLAS_ARCHIVE libgslcblas.a HINTS ${GSL_LIBDIR})
if(NOT AXFOLD_GSL_ARCHIVE OR NOT AXFOLD_GSL_BLAS_ARCHIVE)
  message(FATAL_ERROR "Axfold: needs GSL's static libraries, libgsl.a and libgslcblas.a "
                      "(Debian: libgsl-dev; from source: ./configure --with-pic)")
endif()

add_library(axfold_gsl INTERFACE)
target_include_directories(axfold_gsl SYSTEM INTERFACE ${GSL_INCLUDE_DIRS})
target_link_libraries(axfold_gsl INTERFACE ${AXFOLD_GSL_ARCHIVE} ${AXFOLD_GSL_BLAS_ARCHIVE} m)
# Asking for gsl_error first brings in plugin/gsl.c before GSL's own would be.
target_link_options(axfold_gsl INTERFACE LINKER:--undefined=gsl_error
                    LINKER:--exclude-libs=libgsl.a:libgslcblas.a)
