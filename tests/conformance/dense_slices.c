/* The option `slice` on dense inputs, wherever they live. */
#include "conformance/random_trial.h"
#include "conformance/view_trial.h"
#include "support/fixtures.h"

#include <inttypes.h>

static void try_slices(random_state *random, int64_t number, source from) {
    static const char *const types[] = {"uint8",   "int16",     "float32",
                                        "float64", "complex64", "complex128"};
    trial t = random_trial(random, ANY_OF(random, types));
    choose_shape(random, (int)random_below(random, 5), 3000, &t);
    axfold_context *context = context_with(t.run_with);
    bool column_major = one_in(random, 2);
    placed x = random_dense(random, t.input, column_major);
    place_operand(&x, context, random, from, column_major, "input.h5");
    /* An earlier step's result, which a tight budget puts in a scratch file. */
    axfold_value *result = one_in(random, 3) ? must_copy(context, &x.value, NULL) : NULL;
    for (int i = 0; i < 3; i++) {
        view v = x.v;
        char slice[256];
        char what[400];
        record options = {0};
        slice_at_random(random, &v, slice);
        axfold_value operand = result ? *result : x.value;
        operand.options = put(&options, "slice", axfold_text(slice));
        (void)snprintf(what, sizeof what, "trial %" PRId64 ", source %d, slice %s", number, from,
                       slice);
        expect_same_array(context, random, &operand, &v, x.buffer, what);
    }
    axfold_release(result);
    free_placed(&x);
}

void dense_slices_of_random_arrays(void **state) {
    (void)state;
    random_state random = seeded(701);
    for (int64_t i = 0; i < scaled(120); i++) {
        try_slices(&random, i, one_in(&random, 2) ? IN_HOST_MEMORY : IN_BACKEND_MEMORY);
    }
}

void dense_slices_of_random_files(void **state) {
    (void)state;
    random_state random = seeded(702);
    for (int64_t i = 0; i < scaled(150); i++) {
        try_slices(&random, i, (source)(IN_FILE + random_below(&random, 3)));
    }
}

/* Multiplies (1, 10, 100) by a diagonal matrix, whose values must be a vector. */
static axfold_status scale_vector(axfold_value x, const char *slice, axfold_value **result) {
    static int64_t data[] = {1, 10, 100};
    static int64_t places[] = {0, 1, 2};
    static int64_t three[] = {3, 3};
    axfold_dtype type = axfold_dtype_named("int64");
    record matrix = {0};
    record options = {0};
    record arguments = {0};
    integers shape;
    x.options = put(&options, "slice", axfold_text(slice));
    put(&matrix, "data", x);
    put(&matrix, "row", axfold_array(places, type, 1, three, NULL));
    put(&matrix, "col", axfold_array(places, type, 1, three, NULL));
    put(&arguments, "matrix", *put(&matrix, "shape", integer_list(&shape, 2, three)));
    put(&arguments, "x", axfold_array(data, type, 1, three, NULL));
    const axfold_operation *spmv = operation_named("spmv");
    return try_call(spmv->run, spmv, context_with(USUAL),
                    (axfold_call){.arguments = &arguments.value}, result);
}

void dense_slices_serve_as_vectors(void **state) {
    (void)state;
    static int64_t counts[] = {1, 2, 3, 4, 5, 6};
    static struct {
        int64_t shape[2];
        const char *slice;
        int64_t expected[3];
    } examples[] = {{{1, 6}, "::-2", {6, 40, 200}},   {{6, 1}, "1:4", {2, 30, 400}},
                    {{1, 6}, ":,3:", {4, 50, 600}},   {{1, 6}, "0,:3", {1, 20, 300}},
                    {{3, 2}, ":,1:", {2, 40, 600}},   {{2, 3}, "1", {4, 50, 600}},
                    {{2, 3}, "1:,::-1", {6, 50, 400}}};
    for (size_t i = 0; i < 2 * COUNT_OF(examples); i++) {
        int64_t *shape = examples[i / 2].shape;
        (void)remove("x.h5");
        write_dataset("x.h5", "/x", H5T_NATIVE_INT64, 2,
                      (hsize_t[]){(hsize_t)shape[0], (hsize_t)shape[1]}, NULL, counts);
        axfold_value x = i % 2 ? axfold_file("x.h5", "/x")
                               : axfold_array(counts, axfold_dtype_named("int64"), 2, shape, NULL);
        axfold_value *result = NULL;
        assert_succeeds(scale_vector(x, examples[i / 2].slice, &result));
        axfold_value *copy = must_copy(context_with(USUAL), result, NULL);
        assert_memory_equal(copy->array.data, examples[i / 2].expected, 3 * sizeof(int64_t));
        axfold_release(copy);
        axfold_release(result);
    }
    axfold_value *result = NULL;
    assert_int_equal(scale_vector(axfold_file("x.h5", "/x"), ":,1:", &result), AXFOLD_BAD_INPUT);
    assert_contains(last_error.message, "must be a vector, but it is int64 [2, 2]");
}

void dense_slices_that_are_wrong_are_refused(void **state) {
    (void)state;
    static const char *const wrong[][2] = {
        {"", "takes ranges such as"},
        {"1:2:3:4", "takes ranges such as"},
        {"a:b", "takes ranges such as"},
        {"0.5", "takes ranges such as"},
        {"1 2", "takes ranges such as"},
        {",1", "takes ranges such as"},
        {"...,...", "takes ranges such as"},
        {"....", "takes ranges such as"},
        {"::0", "has a step of 0"},
        {":,:,:", "more ranges than the 2 axes of x"},
        {"2", "index 2 is out of range: axis 0 has 2"},
        {"...,-4", "index -4 is out of range: axis 1 has 3"},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        record options = {0};
        record arguments = {0};
        int64_t shape[] = {2, 3};
        axfold_value x = axfold_array(NULL, axfold_dtype_named("float32"), 2, shape, NULL);
        x.options = put(&options, "slice", axfold_text(wrong[i][0]));
        axfold_value *result = NULL;
        assert_int_equal(try_call(host()->sum->plan, host()->sum, context_with(USUAL),
                                  (axfold_call){.arguments = put(&arguments, "x", x)}, &result),
                         AXFOLD_INVALID);
        assert_contains(last_error.message, wrong[i][1]);
        assert_string_equal(last_error.argument, "x.slice");
    }
}

/* The plugin shares this process's HDF5, so a filter here can count what it decodes. */
void dense_slices_decode_each_of_their_chunks_once(void **state) {
    (void)state;
    enum { ROWS = 60, COLUMNS = 70, HIGH = 7, BROAD = 10, FILTER = 300 };
    H5Z_class2_t counter = {H5Z_CLASS_T_VERS, FILTER, 1, 1, "counter", NULL, NULL, count_decoding};
    static int32_t zeros[ROWS][COLUMNS];
    assert_true(H5Zregister(&counter) >= 0);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 2, (hsize_t[]){HIGH, BROAD});
    H5Pset_filter(creation, FILTER, 0, 0, NULL);
    write_dataset_with("x.h5", "/x", H5T_NATIVE_INT32, 2, (hsize_t[]){ROWS, COLUMNS}, creation,
                       zeros);
    H5Pclose(creation);
    random_state random = seeded(704);
    for (int64_t i = 0; i < scaled(60); i++) {
        view v = {axfold_dtype_named("int32"), 2, {ROWS, COLUMNS}, {COLUMNS, 1}, 0, 0};
        char slice[256];
        slice_at_random(&random, &v, slice);
        bool touched[ROWS / HIGH + 1][COLUMNS / BROAD] = {{false}};
        int64_t chunks = 0;
        offsets all = offsets_along(&v, UINT64_MAX);
        for (int64_t k = 0; k < all.count; k++) {
            int64_t at = v.start + all.at[k];
            bool *chunk = &touched[at / COLUMNS / HIGH][at % COLUMNS / BROAD];
            chunks += !*chunk;
            *chunk = true;
        }
        free(all.at);
        record options = {0};
        record arguments = {0};
        axfold_value x = axfold_file("x.h5", "/x");
        x.options = put(&options, "slice", axfold_text(slice));
        const axfold_operation *operation = i % 2 ? host()->sum : operation_named("transpose");
        if (i % 2 && v.rank > 0 && one_in(&random, 2)) {
            put(&arguments, "axes", axfold_integer(random_below(&random, v.rank)));
        }
        decoded_chunks = 0;
        axfold_release(
            must_run(operation, context_with(i % 3 ? TINY_TILES : USUAL), put(&arguments, "x", x)));
        if (decoded_chunks != chunks) {
            fail_msg("%s decodes %" PRId64 " chunks, not %" PRId64, slice, decoded_chunks, chunks);
        }
    }
}
