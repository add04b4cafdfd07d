/* What the plugin's private copy of GSL calls in place of three functions (see cmake/Gsl.cmake). */
#include <gsl/gsl_cblas.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_sys.h>

/* GSL's own prints and aborts. After this one, the function that failed returns its status. */
void gsl_error(const char *reason, const char *file, int line, int gsl_errno) {
    (void)reason;
    (void)file;
    (void)line;
    (void)gsl_errno;
}

/* The same for its BLAS, whose arguments GSL has already checked. */
void cblas_xerbla(int p, const char *rout, const char *form, ...) {
    (void)p;
    (void)rout;
    (void)form;
}

/* The last bit of libm's differs from one version to the next. */
double hypot(double x, double y) {
    return gsl_hypot(x, y);
}
