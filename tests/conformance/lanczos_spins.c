/* lanczos at the end of the chain from xxz_hamiltonian, against known energies. */
#include "conformance/spectrum.h"

#include <math.h>

/* The matrix stays where it was computed. *upper is the caller's to release. */
static axfold_value *hamiltonian(const axfold_value *arguments, axfold_value **upper) {
    *upper = must_run(operation_named("xxz_hamiltonian"), context_with(USUAL), arguments);
    record rows = {0};
    put(&rows, "cols", *axfold_member(*upper, "cols"));
    put(&rows, "vals", *axfold_member(*upper, "vals"));
    return must_run(operation_named("hermitian_expand"), context_with(USUAL), &rows.value);
}

/* norm is an upper bound, for judging the vectors; 0 asks for none. */
static void check_energies(const axfold_value *arguments, double norm, int64_t k,
                           const double *expected) {
    axfold_value *upper = NULL;
    axfold_value *matrix = hamiltonian(arguments, &upper);
    spectrum got =
        spectrum_of(context_with(USUAL), matrix, (request){.k = k, .no_vectors = norm == 0});
    for (int64_t level = 0; level < k; level++) {
        assert_near(got.values[level], expected[level], 1e-11);
    }
    if (norm > 0) {
        triplets list = read_sparse(context_with(USUAL), matrix, NULL);
        check_pairs(&list, &got, 1e-10 * norm);
        free_triplets(&list);
    }
    axfold_release(got.copy);
    axfold_release(matrix);
    axfold_release(upper);
}

static void check_lattice(const char *lattice, const char *coupling, axfold_value value,
                          double norm, int64_t k, const double *expected) {
    record arguments = {0};
    put(&arguments, "lattice", axfold_text(lattice));
    check_energies(put(&arguments, coupling, value), norm, k, expected);
}

static void check_plain(const char *lattice, double norm, int64_t k, const double *expected) {
    check_lattice(lattice, "jz", axfold_value_of_kind(AXFOLD_NONE), norm, k, expected);
}

static void check_second_neighbours(void) {
    int64_t bonds[24][2];
    double couplings[24];
    for (int b = 0; b < 24; b++) {
        bonds[b][0] = b % 12;
        bonds[b][1] = (b + 1 + b / 12) % 12;
        couplings[b] = b < 12 ? 1 : 0.5;
    }
    int64_t shape[] = {24, 2};
    axfold_value each = axfold_array(couplings, axfold_dtype_named("float64"), 1, shape, NULL);
    record arguments = {0};
    put(&arguments, "bonds", axfold_array(bonds, axfold_dtype_named("int64"), 2, shape, NULL));
    put(&arguments, "sites", axfold_integer(12));
    put(&arguments, "jxy", each);
    put(&arguments, "jz", each);
    check_energies(&arguments.value, 4.51, 3, (double[]){-4.5, -4.5, -4.180866227515});
}

void lanczos_gives_the_energy_table(void **state) {
    (void)state;
    check_plain("ring:8", 3.66, 2, (double[]){-3.651093408937, -3.128419063845});
    check_plain("ring:9", 3.8, 3, (double[]){-3.797299783937, -3.797299783937, -2.936140661635});
    check_plain("ring:12", 5.39, 5,
                (double[]){-5.387390917445, -5.031543403742, -4.777389333701, -4.569374410805,
                           -4.569374410805});
    check_lattice("ring:12", "jz",
                  axfold_array(&(double){0.5}, axfold_dtype_named("float64"), 0, NULL, NULL), 4.56,
                  2, (double[]){-4.557272440830, -4.088374439854});

    /* The same flux through the ring, spread over the bonds or all on one. */
    const double twisted[] = {-5.374298187575, -5.090448844504};
    double hops[12][2];
    for (int spread = 0; spread < 2; spread++) {
        for (int b = 0; b < 12; b++) {
            double angle = spread ? M_PI / 36 : b == 0 ? M_PI / 3 : 0;
            hops[b][0] = cos(angle);
            hops[b][1] = sin(angle);
        }
        check_lattice("ring:12", "jxy",
                      axfold_array(hops, axfold_dtype_named("complex128"), 1, &(int64_t){12}, NULL),
                      5.38, 2, twisted);
    }
    check_second_neighbours();
    check_plain("ring:16", 0, 2, (double[]){-7.142296360617, -6.872106678366});
    check_plain("square:4x4", 0, 2, (double[]){-11.228483208429, -10.649884872663});
    if (strcmp(current_target->name, "cpu-avx2") == 0 ||
        current_target->device_type != AXFOLD_DEVICE_CPU) {
        check_plain("ring:20", 0, 2, (double[]){-8.904386529876, -8.686440986187});
    }
}

void lanczos_gives_the_correlations_of_a_ring(void **state) {
    (void)state;
    record arguments = {0};
    axfold_value *upper = NULL;
    axfold_value *matrix = hamiltonian(put(&arguments, "lattice", axfold_text("ring:12")), &upper);
    axfold_value *result = NULL;
    assert_succeeds(try_lanczos(context_with(USUAL), matrix, (request){0}, &result));
    const axfold_value *vectors = axfold_member(result, "vectors");
    assert_int_equal(vectors->array.device.device_type, current_target->device_type);
    axfold_value *vector = must_copy(context_with(USUAL), vectors, NULL);
    axfold_value *basis = must_copy(context_with(USUAL), axfold_member(upper, "basis"), NULL);

    const double *x = vector->array.data;
    const int64_t *states = basis->array.data;
    double correlation[7] = {0};
    for (int64_t i = 0; i < basis->array.shape[0]; i++) {
        for (int site = 0; site < 7; site++) {
            correlation[site] += x[i] * x[i] * ((states[i] ^ states[i] >> site) & 1 ? -0.25 : 0.25);
        }
    }
    assert_near(correlation[1], -0.1496497477, 2e-10);
    assert_near(correlation[6], 0.0356626391, 2e-10);
    axfold_release(basis);
    axfold_release(vector);
    axfold_release(result);
    axfold_release(matrix);
    axfold_release(upper);
}
