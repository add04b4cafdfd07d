#include "conformance/sparse_trial.h"

#include "conformance/pieces.h"
#include "support/fixtures.h"

#include <inttypes.h>
#include <math.h>

static axfold_value write_member(const sparse_member *member, random_state *random) {
    require(member->stride == 1);
    hsize_t length = (hsize_t)member->length;
    hsize_t chunk = (hsize_t)(member->length / (1 + random_below(random, 12)));
    hid_t type = hdf5_type(member->dtype);
    write_dataset("matrix.h5", member->name, type, 1, &length,
                  chunk && one_in(random, 2) ? &chunk : NULL, member->buffer);
    H5Tclose(type);
    static const char *const paths[] = {"/data", "/indices", "/indptr", "/row", "/col"};
    size_t i = 0;
    while (strcmp(paths[i] + 1, member->name) != 0) {
        require(++i < COUNT_OF(paths));
    }
    return axfold_file("matrix.h5", paths[i]);
}

axfold_value rehouse(sparse_operand *matrix, home to, random_state *random, axfold_value **held) {
    *held = NULL;
    if (to == SPILLED) {
        *held = must_copy(context_with(TIGHT_MEMORY), &matrix->record.value, NULL);
        return **held;
    }
    record on_host = matrix->record;
    if (to == ON_BACKEND || to == SCATTERED) {
        move_sparse(matrix, context_with(USUAL), current_target->backend);
    }
    (void)remove("matrix.h5");
    for (size_t i = 0; i < COUNT_OF(matrix->members); i++) {
        home own = to == SCATTERED ? (home)random_below(random, SCATTERED) : to;
        /* HDF5 has no plain type for bool. */
        if (own == IN_DATASETS && matrix->members[i].dtype.code != AXFOLD_TYPE_BOOL) {
            matrix->record.values[i] = write_member(&matrix->members[i], random);
        } else if (own != ON_BACKEND) {
            matrix->record.values[i] = on_host.values[i];
        }
    }
    return matrix->record.value;
}

typedef struct answer {
    view form;
    int64_t outputs;
    int parts;
    uint64_t *bits;
    int64_t skipped;
    int64_t overflow; /* the first output that does not fit, or -1 */
} answer;

static answer describe_answer(const sparse_trial *t) {
    axfold_dtype input = t->list->dtype;
    bool floating = part_type(input).code == AXFOLD_TYPE_FLOAT;
    const char *name = input.code == AXFOLD_TYPE_UINT ? "uint64" : "int64";
    name = t->dtype ? t->dtype : floating ? axfold_dtype_name(input) : t->mean ? "float64" : name;
    answer a = {.form.dtype = axfold_dtype_named(name), .outputs = 1, .overflow = -1};
    a.parts = input.code == AXFOLD_TYPE_COMPLEX ? 2 : 1;
    for (int i = 0; i < 2; i++) {
        int64_t extent = t->axes >> i & 1 ? 1 : t->list->shape[i];
        a.outputs *= extent;
        if (t->keepdims || !(t->axes >> i & 1)) {
            a.form.shape[a.form.rank++] = extent;
        }
    }
    a.bits = calloc((size_t)(a.outputs * a.parts) + 2, sizeof *a.bits);
    require(a.bits);
    return a;
}

static int64_t output_of(const sparse_trial *t, const triplet *entry) {
    return t->axes == BOTH_AXES ? 0 : t->axes == ALONG_ROWS ? entry->row : entry->column;
}

static bool is_skipped(const sparse_trial *t, const triplet *entry) {
    axfold_dtype real = part_type(t->list->dtype);
    return t->skip_nan && real.code == AXFOLD_TYPE_FLOAT &&
           (isnan(value_of(real, entry->bits[0])) || isnan(value_of(real, entry->bits[1])));
}

static void consult_oracle(const sparse_trial *t, answer *a) {
    triplets whole = whole_matrix(t->list, t->storage.structure);
    sort_triplets(&whole, t->axes == DOWN_COLUMNS);
    uint64_t terms = (uint64_t)(t->axes & DOWN_COLUMNS ? whole.shape[0] : 1) *
                     (uint64_t)(t->axes & ALONG_ROWS ? whole.shape[1] : 1);
    axfold_dtype real = part_type(a->form.dtype);
    for (int64_t o = 0, first = 0, end = 0; o < a->outputs; o++, first = end) {
        uint64_t skipped = 0;
        for (; end < whole.count && output_of(t, &whole.items[end]) == o; end++) {
            skipped += is_skipped(t, &whole.items[end]);
        }
        a->skipped += (int64_t)skipped;
        for (int part = 0; part < a->parts; part++) {
            exact_sum sum;
            begin_sum(&sum);
            for (int64_t e = first; e < end; e++) {
                if (!is_skipped(t, &whole.items[e])) {
                    add_to_sum(&sum, part_type(whole.dtype), whole.items[e].bits[part], 1);
                }
            }
            sum.count = terms - skipped;
            uint64_t *bits = &a->bits[o * a->parts + part];
            if (!end_sum(&sum, t->mean, real, bits) && a->overflow < 0) {
                a->overflow = o;
            }
            *bits = t->mean && skipped >= terms ? bits_of(real, NAN) : *bits;
        }
    }
    free_triplets(&whole);
}

static void fail_trial(const sparse_trial *t, const char *what) {
    const sparse_storage *stored = &t->storage;
    fail_msg("%s%s to %s of %s %s %s, %" PRId64 " x %" PRId64 " with %" PRId64 " entries, axes %d, "
             "setting %d, home %d, sink %d: %s",
             t->mean ? "mean" : "sum", t->skip_nan ? " without NaN" : "",
             t->dtype ? t->dtype : "its default", axfold_dtype_name(t->list->dtype),
             stored->structure ? stored->structure : "general",
             stored->format ? stored->format : "csr", t->list->shape[0], t->list->shape[1],
             t->list->count, t->axes, t->run_with, t->from, t->to, what);
}

static void check_result(const sparse_trial *t, const answer *a, const axfold_value *result) {
    axfold_value *copy = must_copy(context_with(USUAL), result, NULL);
    const axfold_tensor *got = &copy->array;
    bool right = axfold_same_dtype(got->dtype, a->form.dtype) && got->ndim == a->form.rank;
    for (int i = 0; right && i < got->ndim; i++) {
        right = got->shape[i] == a->form.shape[i];
    }
    if (!right || axfold_member_integer(result->meta, "skipped") != a->skipped) {
        fail_trial(t, "the type, shape or number skipped is wrong");
    }
    for (int64_t i = 0; i < a->outputs * a->parts; i++) {
        uint64_t bits = get_bits(got->data, part_type(got->dtype), i);
        if (bits != a->bits[i]) {
            char what[128];
            (void)snprintf(what, sizeof what, "number %" PRId64 " is %#" PRIx64 ", not %#" PRIx64,
                           i, bits, a->bits[i]);
            fail_trial(t, what);
        }
    }
    axfold_release(copy);
}

static axfold_value *merge_pieces(const sparse_trial *t, const record *arguments, axfold_call call,
                                  random_state *random) {
    int axis = t->axes == BOTH_AXES ? one_in(random, 2) : t->axes == ALONG_ROWS;
    cutting cut = {t->pieces, 2 - axis, t->list->shape[axis], {"x"}};
    axfold_value *result = NULL;
    assert_succeeds(run_in_pieces(t->mean ? host()->mean : host()->sum, t->run_with, arguments,
                                  call, cut, random, &result));
    return result;
}

verdict run_sparse_trial(const sparse_trial *t) {
    random_state random = {t->seed};
    answer a = describe_answer(t);
    consult_oracle(t, &a);

    sparse_storage storage = t->storage;
    storage.stride = t->from == IN_DATASETS || t->from == SCATTERED ? 1 : storage.stride;
    sparse_operand *matrix = new_sparse(t->list, storage);
    axfold_value *held = NULL;
    record arguments = {0};
    put(&arguments, "x", rehouse(matrix, t->from, &random, &held));
    if (t->axes != BOTH_AXES) {
        put(&arguments, "axes", axfold_integer(t->axes - (one_in(&random, 2) ? 1 : 3)));
    }
    if (t->dtype) {
        put(&arguments, "dtype", axfold_text(t->dtype));
    }
    put(&arguments, "keepdims", axfold_bool(t->keepdims));
    axfold_call call = {.arguments = put(&arguments, "skip_nan", axfold_bool(t->skip_nan))};

    lay_out_at_random(&a.form, &random, false);
    strided out = new_strided(a.form);
    axfold_value destination = strided_value(&out, t->to == TO_BACKEND_BUFFER);
    call.destination = t->to == TO_HANDLE ? NULL : &destination;

    verdict outcome = {a.overflow >= 0, 0, {a.bits[0], a.bits[1]}};
    if (outcome.overflowed) {
        bool down = t->axes == DOWN_COLUMNS;
        expect_bad_input("sum", t->run_with, &arguments,
                         a.form.rank == 0   ? "the sum does not fit"
                         : a.form.rank == 1 ? "[%" PRId64 "] does not fit"
                         : down             ? "[0, %" PRId64 "] does not fit"
                                            : "[%" PRId64 ", 0] does not fit",
                         a.overflow);
    } else {
        axfold_value *result = t->pieces
                                   ? merge_pieces(t, &arguments, call, &random)
                                   : run_as_planned(t->mean ? "mean" : "sum", t->run_with, call);
        check_result(t, &a, result);
        if (call.destination) {
            destination.meta = result->meta;
            check_result(t, &a, &destination);
        }
        outcome.recomputed = axfold_member_integer(result->meta, "recomputed");
        axfold_release(result);
    }
    free_strided(&out);
    axfold_release(held);
    free_sparse(matrix);
    free(a.bits);
    return outcome;
}
