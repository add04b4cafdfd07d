/* xxz_hamiltonian, against the definition applied state by state with MPFR. */
#include "conformance/trial.h"

#include <math.h>

enum { MOST_BONDS = 40, MOST_STATES = 2048 };

typedef struct model {
    int sites;
    int up;
    int64_t bond_count;
    int64_t bonds[MOST_BONDS][2];
    bool complex_jxy;
    double jxy[MOST_BONDS][2];
    double jz[MOST_BONDS];
    double field[63];
} model;

typedef struct matrix {
    axfold_value *cols;
    axfold_value *vals;
    axfold_value *basis;
} matrix;

static matrix build(setting which, const axfold_value *arguments) {
    axfold_context *context = context_with(which);
    axfold_value *result = must_run(operation_named("xxz_hamiltonian"), context, arguments);
    assert_int_equal(axfold_member(result, "vals")->array.device.device_type,
                     current_target->device_type);
    matrix m = {must_copy(context, axfold_member(result, "cols"), NULL),
                must_copy(context, axfold_member(result, "vals"), NULL),
                must_copy(context, axfold_member(result, "basis"), NULL)};
    axfold_release(result);
    return m;
}

static void release_matrix(matrix m) {
    axfold_release(m.cols);
    axfold_release(m.vals);
    axfold_release(m.basis);
}

static int64_t slot_at(const axfold_value *array, int64_t row, int64_t slot) {
    return row * array->array.strides[0] + slot * array->array.strides[1];
}

static int32_t column_in(matrix m, int64_t row, int64_t slot) {
    return ((const int32_t *)m.cols->array.data)[slot_at(m.cols, row, slot)];
}

static void add_quarters(exact_sum *sum, double x, uint64_t quarters) {
    axfold_dtype real = axfold_dtype_named("float64");
    add_to_sum(sum, real, bits_of(real, x), quarters);
}

static double spin_sign(uint64_t state, int64_t site) {
    return state >> site & 1 ? 1 : -1;
}

/* One part of <bra|H|ket>. Returns whether the entry is stored. */
static bool element(const model *m, uint64_t bra, uint64_t ket, int part, uint64_t *bits) {
    exact_sum sum;
    begin_sum(&sum);
    bool stored = bra == ket;
    for (int64_t b = 0; b < m->bond_count; b++) {
        int64_t i = m->bonds[b][0];
        int64_t j = m->bonds[b][1];
        double alike = spin_sign(ket, i) * spin_sign(ket, j);
        if (bra == ket && part == 0) {
            add_quarters(&sum, alike * m->jz[b], 1);
        }
        if (alike < 0 && (bra ^ ket) == (1ULL << i | 1ULL << j)) {
            /* S+_i S-_j raises site i; the other term has the conjugate. */
            add_quarters(&sum, m->jxy[b][part] * (part ? spin_sign(bra, i) : 1), 2);
            stored = true;
        }
    }
    for (int site = 0; site < m->sites && bra == ket && part == 0; site++) {
        add_quarters(&sum, -spin_sign(ket, site) * m->field[site], 2);
    }
    sum.count = 4;
    end_sum(&sum, true, axfold_dtype_named("float64"), bits);
    return stored;
}

/* Appends the words below 2^sites with `up` more bits than prefix, in rising order. */
static void list_states(uint64_t prefix, int sites, int up, uint64_t *states, int64_t *count) {
    if (up == 0) {
        require(*count < MOST_STATES);
        states[(*count)++] = prefix;
    }
    for (int top = up - 1; up > 0 && top < sites; top++) {
        list_states(prefix | 1ULL << top, top, up - 1, states, count);
    }
}

static void check_row(const model *m, matrix got, const uint64_t *states, int64_t rows,
                      int64_t row) {
    int64_t parts = m->complex_jxy ? 2 : 1;
    int64_t slots = got.cols->array.shape[1];
    const uint64_t *values = got.vals->array.data;
    int64_t slot = 1;
    for (int64_t column = row; column < rows; column++) {
        uint64_t bits[2] = {0};
        if (__builtin_popcountll(states[row] ^ states[column]) <= 2 &&
            element(m, states[row], states[column], 0, &bits[0])) {
            element(m, states[row], states[column], 1, &bits[1]);
            require(slot < slots);
            assert_int_equal(column_in(got, row, slot), column);
            assert_memory_equal(values + slot_at(got.vals, row, slot++) * parts, bits,
                                (size_t)parts * sizeof *bits);
        }
    }
    assert_int_equal(column_in(got, row, 0), slot - 1);
    assert_int_equal(values[slot_at(got.vals, row, 0) * parts], 0);
    for (; slot < slots; slot++) {
        assert_int_equal(column_in(got, row, slot), 0);
        assert_int_equal(values[slot_at(got.vals, row, slot) * parts], 0);
    }
}

static void check_model(const model *m, matrix got) {
    static uint64_t states[MOST_STATES];
    int64_t rows = 0;
    list_states(0, m->sites, m->up, states, &rows);
    assert_int_equal(got.basis->array.shape[0], rows);
    assert_memory_equal(got.basis->array.data, states, (size_t)rows * sizeof *states);
    int32_t longest = 0;
    for (int64_t row = 0; row < rows; row++) {
        check_row(m, got, states, rows, row);
        longest = column_in(got, row, 0) > longest ? column_in(got, row, 0) : longest;
    }
    assert_int_equal(got.cols->array.shape[1], 1 + longest);
    release_matrix(got);
}

static void fill_couplings(random_state *random, flavour kind, int64_t count, void *values) {
    uint64_t bits[2 * MOST_BONDS];
    make_terms(random, kind, axfold_dtype_named("float64"), count, bits);
    memcpy(values, bits, (size_t)count * sizeof *bits);
}

void xxz_of_random_models(void **state) {
    (void)state;
    static const setting settings[] = {USUAL, MANY_THREADS, ALWAYS_EXACT};
    random_state random = {7};
    for (int i = 0; i < 72; i++) {
        model m = {.sites = i % 12 == 0 ? 63 : 2 + (int)random_below(&random, 9)};
        m.up = m.sites == 63 ? (i % 24 ? 62 : 1) : (int)random_below(&random, m.sites + 1);
        m.bond_count = random_below(&random, MOST_BONDS + 1);
        m.complex_jxy = one_in(&random, 2);
        flavour kind = (flavour)random_below(&random, SPECIALS);
        fill_couplings(&random, kind, 2 * m.bond_count, m.jxy);
        fill_couplings(&random, kind, m.bond_count, m.jz);
        fill_couplings(&random, kind, m.sites, m.field);
        /* As MATLAB has them: doubles, from 1, column-major. */
        double ends[2 * MOST_BONDS];
        for (int64_t b = 0; b < m.bond_count; b++) {
            m.bonds[b][0] = random_below(&random, m.sites);
            m.bonds[b][1] = (m.bonds[b][0] + 1 + random_below(&random, m.sites - 1)) % m.sites;
            m.jxy[b][1] = m.complex_jxy ? m.jxy[b][1] : 0;
            ends[b] = (double)m.bonds[b][0] + 1;
            ends[m.bond_count + b] = (double)m.bonds[b][1] + 1;
        }

        axfold_dtype real = axfold_dtype_named("float64");
        int64_t pairs[] = {m.bond_count, 2};
        int64_t by_columns[] = {1, m.bond_count};
        int64_t sites[] = {1, m.sites};
        int64_t stride[] = {m.complex_jxy ? 1 : 2};
        record options = {0};
        axfold_value bonds = axfold_array(m.bonds, axfold_dtype_named("int64"), 2, pairs, NULL);
        if (i % 2) {
            bonds = axfold_array(ends, real, 2, pairs, by_columns);
            bonds.options = put(&options, "base", axfold_integer(1));
        }
        axfold_dtype jxy = m.complex_jxy ? axfold_dtype_named("complex128") : real;
        record arguments = {0};
        put(&arguments, "bonds", bonds);
        put(&arguments, "jxy", axfold_array(m.jxy, jxy, 1, pairs, stride));
        put(&arguments, "jz", axfold_array(m.jz, real, 1, pairs, NULL));
        put(&arguments, "field", axfold_array(m.field, real, 2, sites, NULL));
        put(&arguments, "sites", axfold_integer(m.sites));
        put(&arguments, "n_up", axfold_integer(m.up));
        check_model(&m, build(settings[i / 2 % 3], &arguments.value));
    }
}

void xxz_of_named_lattices(void **state) {
    (void)state;
    static const struct {
        const char *name;
        model m;
    } small[] = {
        {"ring:4", {4, 2, 4, .bonds = {{0, 1}, {1, 2}, {2, 3}, {3, 0}}}},
        {"Chain:5", {5, 2, 4, .bonds = {{0, 1}, {1, 2}, {2, 3}, {3, 4}}}},
        {"chain:1", {.sites = 1}},
        {"square:3x2",
         {6, 3, 12,
          .bonds = {{0, 1},
                    {1, 2},
                    {2, 0},
                    {3, 4},
                    {4, 5},
                    {5, 3},
                    {0, 3},
                    {1, 4},
                    {2, 5},
                    {3, 0},
                    {4, 1},
                    {5, 2}}}},
    };
    for (size_t i = 0; i < COUNT_OF(small); i++) {
        model m = small[i].m;
        for (int64_t b = 0; b < m.bond_count; b++) {
            m.jxy[b][0] = m.jz[b] = 1;
        }
        record arguments = {0};
        check_model(&m, build(USUAL, put(&arguments, "lattice", axfold_text(small[i].name))));
    }

    /* The dimensions and entries of the full matrices. */
    static const struct {
        const char *name;
        int64_t rows;
        int64_t entries;
    } large[] = {{"ring:9", 126, 756}, {"square:4x4", 12870, 232518}, {"ring:20", 184756, 2129556}};
    for (size_t i = 0; i < COUNT_OF(large); i++) {
        record arguments = {0};
        matrix got = build(i == 2 ? ALWAYS_EXACT : MANY_THREADS,
                           put(&arguments, "lattice", axfold_text(large[i].name)));
        const uint64_t *basis = got.basis->array.data;
        assert_int_equal(got.basis->array.shape[0], large[i].rows);
        int64_t entries = 0;
        for (int64_t row = 0; row < large[i].rows; row++) {
            entries += 2 * column_in(got, row, 0) - 1;
            /* On the ring of 20, each bond gives 1/4 if its spins are alike and -1/4 if not. */
            uint64_t turned = (basis[row] << 1 | basis[row] >> 19) & 0xfffff;
            double diagonal = ((const double *)got.vals->array.data)[slot_at(got.vals, row, 1)];
            assert_true(i != 2 || diagonal == 5 - 0.5 * __builtin_popcountll(basis[row] ^ turned));
            assert_true(row == 0 || basis[row] > basis[row - 1]);
            for (int64_t slot = 2; slot <= column_in(got, row, 0); slot++) {
                uint64_t other = basis[column_in(got, row, slot)];
                assert_int_equal(__builtin_popcountll(basis[row] ^ other), 2);
            }
        }
        assert_int_equal(entries, large[i].entries);
        release_matrix(got);
    }
}

static void expect_refusal(const record *arguments, axfold_status status, const char *cause) {
    const axfold_operation *xxz = operation_named("xxz_hamiltonian");
    axfold_value *result = NULL;
    axfold_call call = {.arguments = &arguments->value};
    assert_int_equal(try_call(xxz->run, xxz, context_with(TIGHT_MEMORY), call, &result), status);
    assert_contains(last_error.message, cause);
}

void xxz_refuses_what_has_no_answer(void **state) {
    (void)state;
    static const char *const lattices[][2] = {
        {"ring", "write it as"}, {"ring:4x4", "write it as"}, {"square:4", "write it as"},
        {"ring:1", "2 or more"}, {"square:8x8", "63 sites"},  {"ring:99999999999", "63 sites"}};
    record arguments = {0};
    put(&arguments, "lattice", axfold_text(""));
    for (size_t i = 0; i < COUNT_OF(lattices); i++) {
        arguments.values[0].text = lattices[i][0];
        expect_refusal(&arguments, AXFOLD_INVALID, lattices[i][1]);
    }
    arguments.values[0].text = "ring:63";
    expect_refusal(&arguments, AXFOLD_BAD_INPUT, "needs at least");
    /* 252 rows of 8 slots, of which the first check knows 2. */
    arguments.values[0].text = "ring:10";
    expect_refusal(&arguments, AXFOLD_BAD_INPUT,
                   current_target->device_type == AXFOLD_DEVICE_CPU ? "26208 bytes" : "8064 bytes");
    put(&arguments, "n_up", axfold_integer(11));
    expect_refusal(&arguments, AXFOLD_INVALID, "n_up is 11");
    put(&arguments, "sites", axfold_integer(10));
    expect_refusal(&arguments, AXFOLD_INVALID, "either lattice, or both");

    axfold_dtype real = axfold_dtype_named("float64");
    double bonds[3][2] = {{0, 1}, {1, 2}, {7, 7}};
    double jz[] = {1, 1, 1};
    int64_t shape[] = {3, 2};
    int64_t length[] = {3};
    arguments = (record){0};
    put(&arguments, "bonds", axfold_array(bonds, real, 2, shape, NULL));
    put(&arguments, "sites", axfold_integer(3));
    put(&arguments, "jz", axfold_array(jz, real, 1, length, NULL));
    const double wrong[] = {1, 3, -1, 0.5};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        bonds[1][1] = wrong[i];
        expect_refusal(&arguments, AXFOLD_BAD_INPUT, "bonds[1] is (1, ");
    }
    jz[2] = NAN;
    expect_refusal(&arguments, AXFOLD_BAD_INPUT, "element 2 of jz");
    length[0] = 2;
    expect_refusal(&arguments, AXFOLD_BAD_INPUT, "one for each of the 3 bonds");
    shape[1] = 1;
    expect_refusal(&arguments, AXFOLD_BAD_INPUT, "pairs of sites");
}
