/* bloch_simulate and bloch_gradient, from literals and from files. */
#include "command/command.h"

#include <math.h>

static void expect_dataset(const char *path, hid_t type, size_t doubles, const double *expected) {
    double got[8];
    read_dataset("out.h5", path, type, (int64_t)(doubles * sizeof *got / H5Tget_size(type)), got);
    for (size_t i = 0; i < doubles; i++) {
        assert_true(fabs(got[i] - expected[i]) < 1e-12);
    }
}

/* The caller closes it. */
static hid_t complex_type(const char *real, const char *imaginary) {
    hid_t type = H5Tcreate(H5T_COMPOUND, 2 * sizeof(double));
    H5Tinsert(type, real, 0, H5T_NATIVE_DOUBLE);
    H5Tinsert(type, imaginary, sizeof(double), H5T_NATIVE_DOUBLE);
    return type;
}

static void write_matlab(const char *path, hid_t type, hsize_t rows, hsize_t columns,
                         const double *data) {
    write_dataset("in.mat", path, type, 2, (hsize_t[]){columns, rows}, NULL, data);
    write_text_attribute("in.mat", path, "MATLAB_class", "double");
}

static void literals_serve_as_inputs(void **state) {
    (void)state;
    expect_output("bloch_simulate rf=[0,0] x=[1,2] g=0",
                  "a = [1.0+0.0j, 1.0+0.0j]\nb = [0.0+0.0j, 0.0+0.0j]\n"
                  "mxy = [0.0+0.0j, 0.0+0.0j]\nmz = [1.0, 1.0]\n");
    /* At rest, b grows as i w / 2 and a as i theta / 2. */
    expect_output("bloch_gradient rf=[0] x=[1,2] g=0 aux_a=1j aux_b=[1j,2j]",
                  "grad_rf = [1.5+0.0j]\ngrad_g = [1.5]\n");
    expect_failure("bloch_simulate rf=[1,2] x=[1,2] g=[1,2,3]", 3,
                   "g is int64 [3], but rf has 2 steps");
    expect_failure("bloch_simulate rf=1 x=1 g=1 b0=1j", 3, "b0 must be real");
    assert_contains(expect_success("bloch_gradient rf=1 x=1 g=1").err, "without aux_a or aux_b");
    expect_failure("bloch_simulate rf=1 x=1 g=1 model=soft", 2, "simultaneous");
}

/* One spin in two dimensions, whose second coil is off. */
static void matlab_files_serve_as_inputs(void **state) {
    (void)state;
    hid_t theirs = complex_type("real", "imag");
    hid_t ours = complex_type("r", "i");
    write_matlab("/rf", theirs, 2, 2, (double[]){0.5, 0, 7, 7, 0, 0.25, 7, 7});
    write_matlab("/x", H5T_NATIVE_DOUBLE, 1, 2, (double[]){1, 2});
    write_matlab("/g", H5T_NATIVE_DOUBLE, 2, 2, (double[]){0.3, -0.1, 0, 0});
    write_matlab("/b0", H5T_NATIVE_DOUBLE, 1, 1, (double[]){0.05});
    write_matlab("/b1", H5T_NATIVE_DOUBLE, 1, 2, (double[]){0.9, 0});
    write_matlab("/aux", theirs, 1, 1, (double[]){-0.074121945739, 0.197465585744 - 1});
    expect_success("bloch_gradient rf=in.mat:/rf x=in.mat:/x g=in.mat:/g b0=in.mat:/b0 "
                   "b1=in.mat:/b1 aux_b=in.mat:/aux -o out.h5:/of");
    /* The results are column-major too. */
    expect_dataset(
        "/of/grad_rf", ours, 8,
        (double[]){-0.353328151569, -0.020679629561, 0, 0, -0.337847042078, 0.110230140077, 0, 0});
    expect_dataset("/of/grad_g", H5T_NATIVE_DOUBLE, 4,
                   (double[]){0.047400787650, -0.037060972870, 0.094801575300, -0.074121945739});
    expect_failure("bloch_simulate rf=in.mat:/rf x=[1,2,3] g=0 b1=in.mat:/b1", 3,
                   "b1 (in.mat:/b1) is float64 [1, 2], but x has 3 spins");
    H5Tclose(theirs);
    H5Tclose(ours);
}

static void a_range_of_a_row_is_a_vector(void **state) {
    (void)state;
    write_matlab("/rf", H5T_NATIVE_DOUBLE, 1, 4, (double[]){9, 0.25, 0.5, 9});
    expect_success("bloch_simulate rf=in.mat:/rf rf.slice=1:3 x=0 g=0 b1=[1,2] -o out.h5:/of");
    expect_dataset("/of/mz", H5T_NATIVE_DOUBLE, 2, (double[]){cos(0.75), cos(1.5)});
}

static void one_row_of_the_positions_is_one_spin(void **state) {
    (void)state;
    /* At rest, grad_g is the spin's position. */
    const char *expected = "grad_rf = [0.0+0.0j]\ngrad_g =\n[[4.0, 5.0, 6.0]]\n";
    expect_output("bloch_gradient rf=[0] x=[[1,2,3],[4,5,6]] x.slice=1: g=[[0,0,0]] aux_a=2j",
                  expected);
    expect_output("bloch_gradient rf=[0] x=[[1,2,3],[4,5,6]] x.slice=1:,: g=0 aux_a=2j", expected);
}

static void spins_beyond_the_budget_stay_within_it(void **state) {
    (void)state;
    enum { SPINS = 1000000 };
    write_spin_numbers(SPINS);
    long idle = expect_success("bloch_gradient rf=0 x=in.h5:/j x.slice=:9 g=0 aux_a=1").peak_kib;
    outcome run = expect_success("bloch_gradient rf=0 x=in.h5:/j g=0 aux_a=2j --memory 2MiB");
    assert_string_equal(run.out, "grad_rf = [0.0+0.0j]\ngrad_g = [499999500000.0]\n");
    assert_true(SANITIZED || run.peak_kib < idle + (8 << 10));

    write_text_file("flow.yaml",
                    "version: 1\nsteps:\n"
                    "  - {name: all, op: bloch_simulate, rf: 1, x: 0, g: 0, b1: 'in.h5:/j'}\n"
                    "  - {op: sum, x: all.mz}\n");
    run = expect_success("run flow.yaml --memory 2MiB");
    assert_true(SANITIZED || run.peak_kib < idle + (16 << 10)); /* the results take 56 MB */
    expect_success("bloch_simulate rf=1 x=0 g=0 b1=in.h5:/j --memory 2MiB -o out.h5:/of");
    double *mz = malloc(SPINS * sizeof *mz);
    require(mz);
    read_dataset("out.h5", "/of/mz", H5T_NATIVE_DOUBLE, SPINS, mz);
    for (int32_t j = 0; j < SPINS; j += 37) {
        assert_true(fabs(mz[j] - cos(j)) < 1e-14);
    }
    free(mz);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(literals_serve_as_inputs),
        scratch_test(matlab_files_serve_as_inputs),
        scratch_test(a_range_of_a_row_is_a_vector),
        scratch_test(one_row_of_the_positions_is_one_spin),
        scratch_test(spins_beyond_the_budget_stay_within_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
