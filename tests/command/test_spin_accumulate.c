/* spin_accumulate, from literals and from files. */
#include "command/command.h"

#include <math.h>

/* With g = 0 the last step gives z times the sum of af, and every other 0. */
static void literals_serve_as_inputs(void **state) {
    (void)state;
    expect_output("spin_accumulate x=[1,2] af=[1,0.5] g=[0,0]", "[0.0, 1.5]\n");
    expect_output("spin_accumulate x=[1,2,3] af=2 g=[0] z=1+2j", "[6.0+12.0j]\n");
    expect_failure("spin_accumulate x=[1,2] af=[1,2,3] g=[1]", 3,
                   "af is int64 [3], but x has 2 spins");
    /* Any input may be a scalar, as in the Bloch operations, and a vector of one element is none.
     */
    expect_output("spin_accumulate x=1 af=[1,0.5] g=0 z=[1,2]", "[0.0, 3.0]\n");
    expect_output("spin_accumulate x=[[1]] af=3 g=0", "[3.0]\n");
    expect_failure("spin_accumulate x=[1,2] af=[1] g=[1]", 3, "af is int64 [1], but x has 2 spins");
    expect_failure("spin_accumulate x=[1,2] g=[1]", 2, "af");
}

static void rows_columns_and_slices_serve_as_vectors(void **state) {
    (void)state;
    write_dataset("in.h5", "/x", H5T_NATIVE_INT16, 2, (hsize_t[]){1, 4}, NULL,
                  (int16_t[]){1, 7, 2, 7});
    write_dataset("in.h5", "/af", H5T_NATIVE_FLOAT, 2, (hsize_t[]){1, 3}, NULL,
                  (float[]){9, 1, 0.5F});
    write_dataset("in.h5", "/g", H5T_NATIVE_DOUBLE, 2, (hsize_t[]){3, 1}, NULL,
                  (double[]){0.5, 1, 1.5});
    write_dataset("in.h5", "/z", H5T_NATIVE_DOUBLE, 2, (hsize_t[]){1, 1}, NULL, (double[]){-1});
    expect_success("spin_accumulate x=in.h5:/x x.slice=::2 af=in.h5:/af af.slice=1: g=in.h5:/g "
                   "z=in.h5:/z -o out.h5:/d");
    const double expected[] = {-0.217393761643029, 0.456753969348114, -0.767057469707672};
    double d[3];
    read_dataset("out.h5", "/d", H5T_NATIVE_DOUBLE, 3, d);
    for (int t = 0; t < 3; t++) {
        assert_true(fabs(d[t] - expected[t]) < 1e-14);
    }
    expect_failure("spin_accumulate x=in.h5:/x af=in.h5:/af g=in.h5:/g", 3,
                   "af (in.h5:/af) is float32 [1, 3], but x has 4 spins");
    write_dataset("in.h5", "/none", H5T_NATIVE_DOUBLE, 2, (hsize_t[]){0, 0}, NULL, NULL);
    expect_output("spin_accumulate x=in.h5:/none af=1 g=[1,2]", "[0.0, 0.0]\n");
}

static void spins_beyond_the_budget_stay_within_it(void **state) {
    (void)state;
    write_spin_numbers(3000000);
    long idle = expect_success("spin_accumulate x=in.h5:/j x.slice=:9 af=1 g=[0]").peak_kib;
    outcome run = expect_success("spin_accumulate x=in.h5:/j af=in.h5:/j g=[0,0] --memory 2MiB");
    assert_string_equal(run.out, "[0.0, 4499998500000.0]\n");
    assert_true(SANITIZED || run.peak_kib < idle + (8 << 10));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(literals_serve_as_inputs),
        scratch_test(rows_columns_and_slices_serve_as_vectors),
        scratch_test(spins_beyond_the_budget_stay_within_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
