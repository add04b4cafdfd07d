/* What workflows/examples/ shows a newcomer. */
#include "command/command.h"

#include <mpfr.h>

static void the_minimal_host_sums_exactly(void **state) {
    (void)state;
    outcome got =
        run_program(BUILD_FOLDER "/bin/minimal_host", "'" BUILD_FOLDER "/lib/libaxfold.so'");
    assert_int_equal(got.code, 0);
    assert_string_equal(got.out, "1 0.6\n");
    got = run_program(BUILD_FOLDER "/bin/minimal_host", "./absent.so");
    assert_int_equal(got.code, 1);
    assert_contains(got.err, "absent.so");
}

/* The sum of count floats, a stride apart, divided by a power of two and rounded once. */
static float exact_sum(const float *terms, size_t count, size_t stride, unsigned long divisor) {
    mpfr_t total;
    mpfr_init2(total, 400);
    mpfr_set_zero(total, 1);
    for (size_t i = 0; i < count; i++) {
        mpfr_add_d(total, total, terms[i * stride], MPFR_RNDN);
    }
    mpfr_div_ui(total, total, divisor, MPFR_RNDN);
    float rounded = mpfr_get_flt(total, MPFR_RNDN);
    mpfr_clear(total);
    return rounded;
}

static void the_example_workflow_scores_the_particles(void **state) {
    (void)state;
    enum { NPART = 16, TERMS = 200 * 100 };
    assert_int_equal(run_program(BUILD_FOLDER "/bin/make_particles", "in.h5").code, 0);
    assert_string_equal(read_text_attribute("in.h5", "/A", "storage_order"), "column_major");
    static float products[TERMS * NPART];
    read_dataset("in.h5", "/A", H5T_NATIVE_FLOAT, (int64_t)COUNT_OF(products), products);
    float expected[NPART];
    for (size_t part = 0; part < NPART; part++) {
        expected[part] = exact_sum(products + part, TERMS, NPART, 1);
    }
    assert_true(expected[0] > expected[NPART - 1]);

    /* The second time, the scores are up to date and the mean is printed all the same. */
    for (int time = 0; time < 2; time++) {
        outcome got =
            expect_success("run '" SOURCE_FOLDER "/workflows/examples/particle_scores.yaml'"
                           " --set input=in.h5 --set out=out.h5");
        assert_contains(got.err, time ? "is up to date" : "wrote");
        assert_true(strtof(got.out, NULL) == exact_sum(expected, NPART, 1, NPART));
        float scores[NPART];
        read_dataset("out.h5", "/score", H5T_NATIVE_FLOAT, NPART, scores);
        assert_memory_equal(scores, expected, sizeof scores);
    }
}

static void a_hamiltonian_from_bonds_that_count_from_one(void **state) {
    (void)state;
    expect_success("xxz_hamiltonian 'bonds=[[2,1]]' bonds.base=1 sites=2 jxy=3 -o h.h5:/upper");
    double vals[6];
    read_dataset("h.h5", "/upper/vals", H5T_NATIVE_DOUBLE, 6, vals);
    assert_memory_equal(vals, ((double[]){0, -0.25, 1.5, 0, -0.25, 0}), sizeof vals);
    expect_output("sum x=h.h5:/upper/basis", "3\n");

    expect_success("xxz_hamiltonian lattice=ring:3 'jz=[[1,2,3]]' jz.order=F -o h.h5:/f");
    assert_string_equal(read_text_attribute("h.h5", "/f/vals", "storage_order"), "column_major");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_hamiltonian_from_bonds_that_count_from_one),
        scratch_test(the_minimal_host_sums_exactly),
        scratch_test(the_example_workflow_scores_the_particles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
