/* pulse_design: the example workflows, MATLAB's files, and the stop reason. */
#include "command/command.h"

#include <math.h>

#define EXAMPLE(name) "run '" SOURCE_FOLDER "/workflows/examples/" name ".yaml'"

enum { STEPS = 64, SLICE_SPINS = 257, INVERSION_SPINS = 99 };

static hid_t pair_type(const char *real, const char *imaginary) {
    hid_t type = H5Tcreate(H5T_COMPOUND, 2 * sizeof(double));
    H5Tinsert(type, real, 0, H5T_NATIVE_DOUBLE);
    H5Tinsert(type, imaginary, sizeof(double), H5T_NATIVE_DOUBLE);
    return type;
}

static void read_pairs(const char *file, const char *path, int64_t count, double *numbers) {
    hid_t type = strstr(file, ".mat") ? pair_type("real", "imag") : pair_type("r", "i");
    read_dataset(file, path, type, count, numbers);
    H5Tclose(type);
}

static void expect_stored_text(const char *file, const char *path, const char *expected) {
    char text[32];
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, sizeof text);
    H5Tset_cset(type, H5T_CSET_UTF8);
    read_dataset(file, path, type, 1, text);
    H5Tclose(type);
    assert_string_equal(text, expected);
}

static void the_slice_example_reaches_its_cost(void **state) {
    (void)state;
    double cost = strtod(expect_success(EXAMPLE("slice_pulse")).out, NULL);
    assert_true(fabs(cost - 8.2708277977e-4) < 1e-12);
    double b[2 * SLICE_SPINS];
    double mz[SLICE_SPINS];
    read_pairs("slice.h5", "/design/profile", SLICE_SPINS, b);
    read_dataset("slice.h5", "/spins/mz", H5T_NATIVE_DOUBLE, SLICE_SPINS, mz);
    for (size_t j = 0; j < SLICE_SPINS; j++) {
        double x = fabs((double)j / 4 - 32);
        assert_true(x > 3 || hypot(b[2 * j], b[2 * j + 1] - M_SQRT1_2) < 0.0128);
        assert_true(x < 5 || hypot(b[2 * j], b[2 * j + 1]) < 0.0102);
        assert_true((x > 3 && x < 5) || fabs(mz[j] - (x > 3)) < 0.04);
    }
    expect_stored_text("slice.h5", "/design/stop_reason", "converged");

    assert_contains(expect_success(EXAMPLE("slice_pulse")).err, "is up to date");
    assert_true(strtod(expect_success(EXAMPLE("slice_pulse") " --set power=1").out, NULL) > cost);
    assert_contains(
        expect_success("check '" SOURCE_FOLDER "/workflows/examples/slice_pulse.yaml'").out,
        "cost: float64 [<=501]");
}

static void the_inversion_example_inverts_every_spin(void **state) {
    (void)state;
    double last = strtod(expect_success(EXAMPLE("robust_inversion")).out, NULL);
    double cost[501];
    double mz[INVERSION_SPINS];
    read_dataset("inversion.h5", "/design/cost", H5T_NATIVE_DOUBLE, 501, cost);
    assert_true(fabs(cost[0] - 2.675918) < 1e-6 && cost[500] == last && last < 1.19e-4);
    read_dataset("inversion.h5", "/design/profile", H5T_NATIVE_DOUBLE, INVERSION_SPINS, mz);
    for (int j = 0; j < INVERSION_SPINS; j++) {
        assert_true(mz[j] < -0.9985);
    }
    expect_stored_text("inversion.h5", "/design/stop_reason", "max_iter");

    expect_success(EXAMPLE("robust_inversion") " --set start=inversion.h5:/design/rf"
                                               " --set out=further.h5 --set max_iter=1");
    read_dataset("further.h5", "/design/cost", H5T_NATIVE_DOUBLE, 2, cost);
    assert_true(cost[0] == last && cost[1] < last);
}

/* As save -v7.3 stores a rows x columns variable. */
static void save_variable(const char *path, hid_t type, hsize_t rows, hsize_t columns,
                          const double *numbers) {
    write_dataset("in.mat", path, type, 2, (hsize_t[]){columns, rows}, NULL, numbers);
    write_text_attribute("in.mat", path, "MATLAB_class", "double");
}

static void save_matlab_inputs(void) {
    hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_userblock(creation, 512);
    H5Fclose(H5Fcreate("in.mat", H5F_ACC_EXCL, creation, H5P_DEFAULT));
    H5Pclose(creation);
    hid_t pair = pair_type("real", "imag");
    save_variable("/rf", pair, 1, 3, (double[]){0.5, 0, 0, 0.25, 0.125, -0.5});
    save_variable("/coils", pair, 2, 3, (double[]){1, 0, 0, 1, 0.5, 0, 0, 0.5, 0, 0, 0.25, 0});
    save_variable("/x", H5T_NATIVE_DOUBLE, 4, 1, (double[]){-1, 0, 1, 2});
    save_variable("/g", H5T_NATIVE_DOUBLE, 3, 1, (double[]){0.5, 0.5, -0.5});
    save_variable("/b0", H5T_NATIVE_DOUBLE, 1, 1, (double[]){0.05});
    save_variable("/maps", H5T_NATIVE_DOUBLE, 4, 2, (double[]){1, 0.75, 0.5, 0, 0, 0.5, 1, 2});
    save_variable("/d", pair, 1, 4, (double[]){0, 0, 0, 1, 0, 1, 0, 0});
    save_variable("/w", H5T_NATIVE_DOUBLE, 4, 1, (double[]){1, 2, 2, 1});
    H5Tclose(pair);
    FILE *file = fopen("in.mat", "r+b");
    require(file);
    fputs("MATLAB 7.3 MAT-file, Platform: GLNXA64", file);
    fclose(file);
}

#define FROM_MATLAB                                                                                \
    "pulse_design x=in.mat:/x g=in.mat:/g b0=in.mat:/b0 target=in.mat:/d weight=in.mat:/w "        \
    "kind=mxy max_iter=4 "
#define FROM_LITERALS                                                                              \
    "pulse_design x=[-1,0,1,2] g=[0.5,0.5,-0.5] b0=0.05 target=[0,1j,1j,0] weight=[1,2,2,1] "      \
    "kind=mxy max_iter=4 "

static void matlab_files_go_in_and_come_out(void **state) {
    (void)state;
    save_matlab_inputs();
    expect_success(FROM_MATLAB "rf=in.mat:/rf -o out.mat:/one");
    expect_success(FROM_MATLAB "rf=in.mat:/coils b1=in.mat:/maps -o out.mat:/two");
    expect_success(FROM_LITERALS "rf=[0.5,0.25j,0.125-0.5j] -o out.h5:/one");
    expect_success(FROM_LITERALS "rf=[[1,0.5,0],[1j,0.5j,0.25]] "
                                 "b1=[[1,0],[0.75,0.5],[0.5,1],[0,2]] -o out.h5:/two");
    double theirs[12];
    double ours[12];
    read_pairs("out.mat", "/one/rf", 3, theirs);
    read_pairs("out.h5", "/one/rf", 3, ours);
    assert_memory_equal(theirs, ours, 6 * sizeof *ours);
    read_pairs("out.mat", "/two/rf", 6, theirs);
    read_pairs("out.h5", "/two/rf", 6, ours);
    for (size_t i = 0; i < 6; i++) {
        assert_memory_equal(theirs + 2 * i, ours + 2 * (i % 2 * 3 + i / 2), 2 * sizeof *ours);
    }

    uint16_t letters[8];
    read_dataset("out.mat", "/one/stop_reason", H5T_NATIVE_UINT16, 8, letters);
    assert_memory_equal(letters, u"max_iter", sizeof letters);
    assert_string_equal(read_text_attribute("out.mat", "/one/stop_reason", "MATLAB_class"), "char");
    assert_string_equal(read_text_attribute("out.mat", "/one", "MATLAB_class"), "struct");
    expect_stored_text("out.h5", "/one/stop_reason", "max_iter");
    expect_failure(FROM_MATLAB "rf=in.mat:/x", 3, "g (in.mat:/g) is float64 [3, 1], but rf has 4");
}

static void a_stationary_start_is_returned_with_a_warning(void **state) {
    (void)state;
    outcome got = expect_success("pulse_design rf=[0,0] x=[1] g=0 kind=mz target=-1");
    assert_string_equal(got.out, "rf = [0.0+0.0j, 0.0+0.0j]\ncost = [2.0]\nprofile = [1.0]\n"
                                 "stop_reason = converged\n");
    assert_contains(got.err, "no slope at the starting pulse");

    got = expect_success("pulse_design rf=0.1 x=[0,1] g=1 target=0.5j max_iter=1 -o short.h5:/d");
    assert_contains(got.err, "the pulse has one step");
    assert_contains(got.err, "stopped (max_iter) after 1 iteration,");
    assert_contains(expect_success("show short.h5:/d/stop_reason").out, "\"max_iter\"");
    assert_contains(expect_success("pulse_design rf=[0] x=0 g=0 target=1j max_iter=0 --json").out,
                    "\"max_iter\"");
}

static void bad_inputs_leave_no_output(void **state) {
    (void)state;
    expect_failure("pulse_design rf=[0,0] x=[1,2,3] g=1 target=[0,nan,nan] -o o.h5:/d", 3,
                   "element 1 of target is not finite");
    expect_failure("pulse_design rf=[0,0] x=[1,2,3] g=1 target=[0,1] -o o.h5:/d", 3,
                   "target is int64 [2], but x has 3 spins");
    expect_failure("pulse_design rf=[0,0] x=[1,2,3] g=1 target=0 power=-1", 2, "power is -1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_slice_example_reaches_its_cost),
        scratch_test(the_inversion_example_inverts_every_spin),
        scratch_test(matlab_files_go_in_and_come_out),
        scratch_test(a_stationary_start_is_returned_with_a_warning),
        scratch_test(bad_inputs_leave_no_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
