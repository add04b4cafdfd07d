/* sparse_to_dense, against the entries as the oracle merges them. */
#include "conformance/matrices.h"

static const char *const operation = "sparse_to_dense";

typedef struct scattering {
    sparse_storage storage;
    bool on_backend;
    setting run_with;
    const char *order; /* or NULL */
    sink to;
} scattering;

/* A poisoned buffer with the matrix in it. */
static strided consult_oracle(const triplets *merged, view layout) {
    strided dense = new_strided(layout);
    axfold_dtype real = part_type(layout.dtype);
    for (int part = 0; part < (layout.dtype.code == AXFOLD_TYPE_COMPLEX ? 2 : 1); part++) {
        for (int64_t row = 0; row < layout.shape[0]; row++) {
            for (int64_t column = 0; column < layout.shape[1]; column++) {
                set_bits(dense.buffer, real, strided_offset(&dense, row, column, 0) + part, 0);
            }
        }
        for (int64_t i = 0; i < merged->count; i++) {
            const triplet *entry = &merged->items[i];
            set_bits(dense.buffer, real,
                     strided_offset(&dense, entry->row, entry->column, 0) + part,
                     entry->bits[part]);
        }
    }
    return dense;
}

static void compare(const scattering *s, random_state *random, const record *arguments,
                    const triplets *merged) {
    view layout = {
        .dtype = merged->dtype, .rank = 2, .shape = {merged->shape[0], merged->shape[1]}};
    const char *order = s->order ? s->order : "row_major";
    lay_out_densely(&layout, strcmp(order, "column_major") == 0, 0);
    if (s->to != TO_HANDLE) {
        lay_out_at_random(&layout, random, false);
    }
    strided expected = consult_oracle(merged, layout);
    strided given = new_strided(layout);
    axfold_value destination = strided_value(&given, s->to == TO_BACKEND_BUFFER);
    axfold_call call = {.arguments = &arguments->value,
                        .destination = s->to == TO_HANDLE ? NULL : &destination};
    axfold_value *result = run_as_planned(operation, s->run_with, call);
    assert_true(axfold_same_dtype(result->array.dtype, merged->dtype));
    assert_int_equal(result->array.ndim, 2);
    assert_memory_equal(result->array.shape, merged->shape, sizeof merged->shape);
    assert_string_equal(axfold_member_text(result->meta, "order"), order);

    const axfold_value *holder = s->to == TO_HANDLE ? result : given.held;
    axfold_value *copy = holder ? must_copy(context_with(USUAL), holder, NULL) : NULL;
    size_t bytes = (size_t)layout.length * (part_type(layout.dtype).bits / 8U);
    assert_true(memcmp(copy ? copy->array.data : given.buffer, expected.buffer, bytes) == 0);
    axfold_release(copy);
    axfold_release(result);
    free_strided(&given);
    free_strided(&expected);
}

/* Frees the list. */
static void check_scattering(const scattering *s, random_state *random, triplets *list) {
    sparse_operand *x = place_sparse(list, s->storage, s->on_backend);
    record arguments = {0};
    put(&arguments, "x", x->record.value);
    if (s->order) {
        put(&arguments, "order", axfold_text(s->order));
    }
    triplets merged = whole_matrix(list, s->storage.structure);
    if (merge_entries(&merged, false)) {
        compare(s, random, &arguments, &merged);
    } else {
        expect_bad_input(operation, s->run_with, &arguments, "does not fit");
    }
    free_triplets(&merged);
    free_sparse(x);
    free_triplets(list);
}

static scattering any_scattering(random_state *random) {
    static const char *const orders[] = {NULL, "row_major", "column_major", "column_major"};
    return (scattering){.on_backend = one_in(random, 2),
                        .order = ANY_OF(random, orders),
                        .to = (sink)random_below(random, 3)};
}

void sparse_to_dense_gives_the_reference_values(void **state) {
    (void)state;
    triplets list = new_triplets(2, 3, "float64");
    add_entry(&list, 1, 2, 1e16, 0);
    add_entry(&list, 0, 1, -0.0, 0);
    add_entry(&list, 1, 2, 1, 0);
    add_entry(&list, 1, 0, 7, 0);
    add_entry(&list, 1, 2, -1e16, 0);
    const double expected[2][6] = {{0, -0.0, 0, 7, 0, 1}, {0, 7, -0.0, 0, 0, 1}};
    for (int i = 0; i < 6; i++) {
        sparse_operand *x =
            place_sparse(&list, (sparse_storage){.format = sparse_formats[i / 2]}, true);
        record arguments = {0};
        put(&arguments, "x", x->record.value);
        put(&arguments, "order", axfold_text(i % 2 ? "column_major" : "row_major"));
        axfold_value *result =
            run_as_planned(operation, USUAL, (axfold_call){.arguments = &arguments.value});
        assert_int_equal(result->array.device.device_type, current_target->device_type);
        axfold_value *copy = must_copy(context_with(USUAL), result, NULL);
        assert_memory_equal(copy->array.data, expected[i % 2], sizeof expected[0]);
        axfold_release(copy);
        axfold_release(result);
        put(&arguments, "duplicates", axfold_text("error"));
        expect_bad_input(operation, USUAL, &arguments, "duplicate");
        free_sparse(x);
    }
    free_triplets(&list);
}

void sparse_to_dense_of_random_matrices(void **state) {
    (void)state;
    random_state random = seeded(65);
    for (int64_t i = matrix_trials(300); i > 0; i--) {
        scattering s = any_scattering(&random);
        s.run_with = one_in(&random, 3) ? TINY_TILES : any_roomy_setting(&random);
        int64_t most = s.run_with == TINY_TILES ? 14 : 150;
        const char *structure = one_in(&random, 6) ? sparse_structures[i % 2] : NULL;
        int64_t rows = random_below(&random, most);
        triplets list = new_triplets(rows, structure ? rows : random_below(&random, most),
                                     any_value_type(&random));
        flavour kind = (flavour)random_below(&random, FLAVOURS);
        scatter_runs(&list, &random, kind, random_below(&random, 3 * most), 3);
        if (structure) {
            fold_into_triangle(&list, structure);
        }
        arrange_entries(&list, &random, (entry_order)random_below(&random, ENTRY_ORDERS), i % 2);
        s.storage = any_storage(&random, &list, ANY_OF(&random, sparse_formats));
        s.storage.structure = structure;
        check_scattering(&s, &random, &list);
    }
}

/* Under the tight budget these spill, in tiles of whole lines or of parts of one. */
void sparse_to_dense_beyond_the_budget(void **state) {
    (void)state;
    static const int64_t shapes[][2] = {{70, 90}, {3, 5000}, {5000, 3}, {1, 9000}, {9000, 1}};
    random_state random = seeded(66);
    for (int i = 0; i < 10; i++) {
        const int64_t *shape = shapes[i % 5];
        scattering s = any_scattering(&random);
        s.run_with = TIGHT_MEMORY;
        s.to = TO_HANDLE;
        s.order = shape[0] > shape[1] ? "column_major" : "row_major";
        s.storage.format = shape[0] > shape[1] ? "csc" : "csr";
        triplets list = new_triplets(shape[0], shape[1], i % 2 ? "float32" : "complex64");
        scatter_runs(&list, &random, ORDINARY, 30, 1);
        check_scattering(&s, &random, &list);
    }
}

void sparse_to_dense_of_many_entries(void **state) {
    (void)state;
    random_state random = seeded(67);
    for (int i = 0; i < 4; i++) {
        scattering s = any_scattering(&random);
        s.run_with = i < 2 ? MANY_THREADS : SMALL_TILES;
        triplets list = new_triplets(41, 20001, "float32");
        for (int64_t column = 0; column < list.shape[1]; column++) {
            add_entry(&list, 7, column, (double)column, 0);
            add_entry(&list, 8 + random_below(&random, 33), column, -1, 0);
        }
        check_scattering(&s, &random, &list);
    }
}
