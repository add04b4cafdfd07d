/* transpose against a copy made element by element, of random bits. */
#include "conformance/random_trial.h"

#include <inttypes.h>
#include <sys/mman.h>

static const char *const one_of_each_size[] = {"uint8", "float16", "float32", "float64",
                                               "complex128"};

typedef struct permutation {
    int64_t axes[AXFOLD_MAX_RANK];
    const char *order; /* or NULL */
} permutation;

static uint64_t *expected_bits(const view *input, const char *buffer, const permutation *p) {
    view seen = *input;
    for (int k = 0; k < input->rank; k++) {
        seen.shape[k] = input->shape[p->axes[k]];
        seen.strides[k] = input->strides[p->axes[k]];
    }
    offsets all = offsets_along(&seen, UINT64_MAX);
    int64_t parts = parts_of(input->dtype);
    uint64_t *bits = calloc((size_t)(all.count * parts) + 1, sizeof *bits);
    require(bits);
    axfold_dtype real = part_type(input->dtype);
    for (int64_t i = 0; i < all.count; i++) {
        for (int64_t part = 0; part < parts; part++) {
            bits[i * parts + part] = get_bits(buffer, real, input->start + all.at[i] + part);
        }
    }
    free(all.at);
    return bits;
}

static const char *fault_of_order(const axfold_value *result, const view *shape,
                                  const char *order) {
    view dense = *shape;
    lay_out_densely(&dense, strcmp(order, "column_major") == 0, 0);
    bool right = strcmp(axfold_member_text(result->meta, "order"), order) == 0;
    for (int k = 0; k < dense.rank && dense.length > 0; k++) {
        right = right && result->array.strides[k] == dense.strides[k];
    }
    return right ? NULL : "the storage order is wrong";
}

/* Of the trial, only the input's view, the seed and where things live and run count. */
static void try_transpose(const trial *t, const permutation *p) {
    axfold_context *context = context_with(t->run_with);
    random_state random = {t->seed};
    placed x = {.v = t->input, .buffer = poisoned_buffer(&t->input)};
    for (size_t i = 0, bytes = buffer_bytes(&x.v); i < bytes; i += 8) {
        uint64_t bits = random_bits(&random);
        memcpy(x.buffer + i, &bits, bytes - i < 8 ? bytes - i : 8);
    }
    uint64_t *expected = expected_bits(&x.v, x.buffer, p);
    place_operand(&x, context, &random, t->from, t->column_major, "input.h5");

    placed out = {.v = t->input};
    int64_t axes[AXFOLD_MAX_RANK];
    for (int k = 0; k < x.v.rank; k++) {
        out.v.shape[k] = x.v.shape[p->axes[k]];
        axes[k] = p->axes[k] - (one_in(&random, 3) ? x.v.rank : 0);
    }
    record arguments = {0};
    integers list;
    put(&arguments, "perm", integer_list(&list, x.v.rank, axes));
    if (p->order) {
        put(&arguments, "order", axfold_text(p->order));
    }
    axfold_call call = {.arguments = put(&arguments, "x", x.value),
                        .destination = place_result(&out, context, &random, t->to)};
    const axfold_operation *transpose = operation_named("transpose");
    axfold_value *result = NULL;
    const char *fault = try_call(transpose->run, transpose, context, call, &result) == AXFOLD_OK
                            ? fault_of_result(&out, context, result, expected)
                            : last_error.message;
    if (!fault && t->to == TO_HANDLE && (p->order || t->from >= IN_FILE)) {
        const char *own = t->column_major ? "column_major" : "row_major";
        fault = fault_of_order(result, &out.v, p->order ? p->order : own);
    }
    if (fault) {
        print_error("%s, seed %" PRIu64 ", setting %d, source %d, sink %d, order %s\n",
                    axfold_dtype_name(x.v.dtype), t->seed, t->run_with, t->from, t->to,
                    p->order ? p->order : "its own");
        for (int i = 0; i < x.v.rank; i++) {
            print_error("  extent %" PRId64 ", stride %" PRId64 ", perm %" PRId64 "\n",
                        x.v.shape[i], x.v.strides[i], p->axes[i]);
        }
        fail_msg("%s", fault);
    }
    axfold_release(result);
    free_placed(&x);
    free_placed(&out);
    free(expected);
}

static permutation random_permutation(random_state *random, int rank) {
    static const char *const orders[] = {NULL, "row_major", "column_major"};
    permutation p = {.order = ANY_OF(random, orders)};
    for (int k = 0; k < rank; k++) {
        int64_t other = random_below(random, k + 1);
        p.axes[k] = p.axes[other];
        p.axes[other] = k;
    }
    return p;
}

void transpose_of_random_layouts(void **state) {
    (void)state;
    random_state random = seeded(401);
    for (int64_t i = 0; i < scaled(600); i++) {
        trial t = random_trial(&random, NULL);
        int rank = (int)(i % 8 ? 1 + random_below(&random, 6) : i / 8 % (AXFOLD_MAX_RANK + 1));
        if (rank > 0) {
            choose_shape(&random, rank, one_in(&random, 4) ? 100000 : 5000, &t);
        }
        t.from = one_in(&random, 3) ? IN_HOST_MEMORY : IN_BACKEND_MEMORY;
        if (one_in(&random, 2)) {
            lay_out_at_random(&t.input, &random, true);
        } else {
            lay_out_densely(&t.input, one_in(&random, 2), random_below(&random, 2));
        }
        permutation p = random_permutation(&random, rank);
        try_transpose(&t, &p);
    }
}

void transpose_of_random_files(void **state) {
    (void)state;
    random_state random = seeded(402);
    for (int64_t i = 0; i < scaled(150); i++) {
        trial t = random_trial(&random, i % 6 ? ANY_OF(&random, one_of_each_size) : "complex64");
        choose_shape(&random, 1 + (int)random_below(&random, 5), 30000, &t);
        t.from = (source)(IN_FILE + random_below(&random, 3));
        t.column_major = one_in(&random, 2);
        lay_out_densely(&t.input, t.column_major, 0);
        permutation p = random_permutation(&random, t.input.rank);
        try_transpose(&t, &p);
    }
}

typedef struct kind {
    int rank;
    int64_t shape[9];
    int64_t axes[9];
} kind;

static void try_kind(const kind *k, const char *type, setting with, source from, int64_t start) {
    trial t = {.input = {.dtype = axfold_dtype_named(type), .rank = k->rank},
               .seed = (uint64_t)k->shape[0],
               .run_with = with,
               .from = from};
    permutation p = {.order = "row_major"};
    memcpy(t.input.shape, k->shape, sizeof k->shape);
    memcpy(p.axes, k->axes, sizeof k->axes);
    lay_out_densely(&t.input, false, start);
    try_transpose(&t, &p);
}

void transpose_of_each_kind_of_shape(void **state) {
    (void)state;
    static const kind kinds[] = {
        {1, {70001}, {0}},
        /* Planes of whole tiles, of ragged ones, and of one more than a tile. */
        {2, {256, 512}, {1, 0}},
        {2, {411, 389}, {1, 0}},
        {2, {257, 65}, {1, 0}},
        {3, {44, 9, 364}, {2, 1, 0}},
        /* A few channels, apart and together. */
        {2, {35003, 2}, {1, 0}},
        {2, {23003, 3}, {1, 0}},
        {3, {3, 5003, 4}, {0, 2, 1}},
        {2, {9001, 7}, {1, 0}},
        {2, {2, 35003}, {1, 0}},
        {2, {3, 23003}, {1, 0}},
        {3, {3, 4, 5003}, {0, 2, 1}},
        {2, {7, 9001}, {1, 0}},
        /* The fastest axis stays: short, as a wider element, in lines, and long. */
        {3, {150, 160, 3}, {1, 0, 2}},
        {3, {150, 130, 4}, {1, 0, 2}},
        {3, {40, 50, 36}, {1, 0, 2}},
        {3, {7, 9, 1101}, {1, 0, 2}},
        /* Only groups of axes make a line. */
        {3, {5001, 3, 5}, {0, 2, 1}},
        {5, {6, 12, 8, 16, 8}, {4, 3, 2, 1, 0}},
        {9, {4, 4, 2, 4, 3, 4, 4, 2, 4}, {8, 7, 6, 5, 4, 3, 2, 1, 0}},
        {9, {4, 4, 2, 4, 3, 4, 4, 2, 4}, {2, 8, 0, 5, 7, 1, 3, 6, 4}},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        for (size_t size = 0; size < COUNT_OF(one_of_each_size); size++) {
            try_kind(&kinds[i], one_of_each_size[size], size % 2 ? MANY_THREADS : USUAL,
                     IN_BACKEND_MEMORY, (i + size) % 4 == 0);
        }
    }
}

/* Enough for the cpu backend to write around its caches, and for a CUDA block to take more than one
 * tile. */
void transpose_of_large_arrays(void **state) {
    (void)state;
    bool on_device = current_target->device_type != AXFOLD_DEVICE_CPU;
    try_kind(&(kind){2, {on_device ? 12011 : 1451, 1447}, {1, 0}}, "float64", USUAL,
             IN_BACKEND_MEMORY, 0);
    try_kind(&(kind){3, {61, 59, 301}, {1, 0, 2}}, "complex128", MANY_THREADS, IN_HOST_MEMORY, 0);
}

/* The result spills. Chunks that are wide, or that ignore the shape, go through a second file. */
void transpose_beyond_the_budget(void **state) {
    (void)state;
    for (source from = IN_HOST_MEMORY; from <= IN_FLAT_FILE; from++) {
        for (int64_t rows = 20; rows < 24; rows++) {
            try_kind(&(kind){2, {rows, 1500}, {1, 0}}, "float32", TIGHT_MEMORY, from, 0);
        }
        try_kind(&(kind){3, {20, 30, 17}, {1, 2, 0}}, "complex64", TIGHT_MEMORY, from, 0);
    }
}

/* Four rows, 2^31 + 8 bytes apart, of which only the starts are ever touched. */
void transpose_at_offsets_beyond_2_to_32(void **state) {
    (void)state;
    enum { ROWS = 4, LENGTH = 100 };
    int64_t apart = ((int64_t)1 << 31) + 8;
    int64_t bytes = (ROWS - 1) * apart + LENGTH;
    uint8_t *data = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(data != MAP_FAILED);
    for (int64_t i = 0; i < (int64_t)ROWS * LENGTH; i++) {
        data[i % ROWS * apart + i / ROWS] = (uint8_t)(i % 251);
    }
    axfold_context *context = context_with(USUAL);
    axfold_dtype type = axfold_dtype_named("uint8");
    axfold_value x = axfold_array(data, type, 2, (int64_t[]){ROWS, LENGTH}, (int64_t[]){apart, 1});
    axfold_value *held = NULL;
    if (current_target->device_type != AXFOLD_DEVICE_CPU && scaled(100) >= 100) {
        axfold_value whole = axfold_array(data, type, 1, &bytes, NULL);
        held = must_copy(context, &whole, current_target->backend);
        x.array.data = held->array.data;
        x.array.device = held->array.device;
    }
    record arguments = {0};
    axfold_value *result = must_run(operation_named("transpose"), context, put(&arguments, "x", x));
    axfold_value *copy = must_copy(context, result, NULL);
    for (int64_t i = 0; i < (int64_t)ROWS * LENGTH; i++) {
        assert_int_equal(((const uint8_t *)copy->array.data)[i], i % 251);
    }
    axfold_release(copy);
    axfold_release(result);
    axfold_release(held);
    munmap(data, (size_t)bytes);
}
