/* GSL, linked as the plugin links it. */
#include "support/check.h"

#include <gsl/gsl_eigen.h>
#include <gsl/gsl_sys.h>
#include <math.h>

static void an_error_comes_back_and_does_not_abort(void **state) {
    (void)state;
    double numbers[6] = {0};
    gsl_matrix_view oblong = gsl_matrix_view_array(numbers, 2, 3);
    gsl_vector_view values = gsl_vector_view_array(numbers, 2);
    gsl_eigen_symmv_workspace *workspace = gsl_eigen_symmv_alloc(2);
    require(workspace);
    assert_int_equal(gsl_eigen_symmv(&oblong.matrix, &values.vector, &oblong.matrix, workspace),
                     GSL_ENOTSQR);
    gsl_eigen_symmv_free(workspace);
}

static void hypot_is_not_that_of_libm(void **state) {
    (void)state;
    for (int i = 1; i < 1000; i++) {
        volatile double x = i / 7.0;
        assert_true(hypot(x, 10.0) == gsl_hypot(x, 10.0));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_error_comes_back_and_does_not_abort),
                                       cmocka_unit_test(hypot_is_not_that_of_libm)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
