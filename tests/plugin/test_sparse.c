/* Sparse operands as records: what opening them checks, and copying them. */
#include "plugin/context.h"
#include "plugin/copy.h"
#include "plugin/sparse.h"
#include "support/check.h"
#include "support/fixtures.h"
#include "support/host.h"

/* [[0, 1, 0], [2, 0, 3]] as CSR. Its members are data, indices, indptr, shape and format. */
typedef struct example {
    record members;
    integers shape;
    int64_t extents[3][2];
    int64_t strides[2];
} example;

static const axfold_value *make_example(example *e) {
    static double data[] = {1, 2, 3};
    static int32_t every_other[] = {1, -1, 0, -1, 2};
    static uint8_t indptr[] = {0, 1, 3};
    *e = (example){.extents = {{3}, {1, 3}, {3, 1}}, .strides = {99, 2}};
    record *r = &e->members;
    put(r, "data", axfold_array(data, axfold_dtype_named("float64"), 1, e->extents[0], NULL));
    put(r, "indices",
        axfold_array(every_other, axfold_dtype_named("int32"), 2, e->extents[1], e->strides));
    put(r, "indptr", axfold_array(indptr, axfold_dtype_named("uint8"), 2, e->extents[2], NULL));
    put(r, "shape", integer_list(&e->shape, 2, (int64_t[]){2, 3}));
    return put(r, "format", axfold_text("csr"));
}

static void expect_refusal(const axfold_value *value, axfold_status status, const char *words) {
    axf_sparse sparse;
    assert_int_equal(axf_open_sparse(value, "x", AXF_WITH_DATA, &sparse, &last_error), status);
    assert_contains(last_error.message, words);
}

static void members_become_vectors(void **state) {
    (void)state;
    example e;
    const axfold_value *x = make_example(&e);
    write_dataset("m.h5", "/p", H5T_NATIVE_DOUBLE, 2, (hsize_t[]){1, 3}, NULL, (double[]){1, 2, 4});
    e.members.values[2] = axfold_file("m.h5", "/p");
    record options = {0};
    e.members.value.options = put(&options, "base", axfold_integer(1));
    axf_sparse sparse;
    assert_true(axf_is_sparse(x));
    assert_succeeds(axf_open_sparse(x, "x", AXF_WITH_DATA, &sparse, &last_error));
    assert_true(sparse.format == AXF_CSR && sparse.entries == 3 && sparse.base == 1);
    for (int i = 0; i < AXF_MEMBERS; i++) {
        assert_true(sparse.members[i].form.rank == 1 && sparse.members[i].form.shape[0] == 3);
    }
    assert_int_equal(sparse.members[AXF_MINOR].strides[0], 2);
    assert_string_equal(sparse.labels[AXF_MAJOR], "m.h5:/p");
    assert_string_equal(sparse.labels[AXF_MINOR], "x.indices");
    axf_close_sparse(&sparse);
}

static void records_that_do_not_fit_are_refused(void **state) {
    (void)state;
    example e;
    const axfold_value *x = make_example(&e);
    expect_refusal(&e.members.values[0], AXFOLD_BAD_INPUT, "dense_to_sparse");
    e.extents[1][1] = 2;
    expect_refusal(x, AXFOLD_BAD_INPUT, "x.indices has 2 elements, but x.data has 3");
    e.extents[1][0] = 2;
    expect_refusal(x, AXFOLD_BAD_INPUT, "x.indices must be a vector");
    make_example(&e);
    e.members.values[4] = axfold_text("csc");
    expect_refusal(x, AXFOLD_BAD_INPUT, "x.indptr has 3 elements, but a matrix of 3 columns");
    e.members.values[4] = axfold_text("coo");
    expect_refusal(x, AXFOLD_INVALID, "row and col");
    e.members.values[4].kind = AXFOLD_NONE;
    expect_refusal(x, AXFOLD_INVALID, "'format'");
    make_example(&e);
    e.members.values[1].array.dtype = axfold_dtype_named("bool");
    expect_refusal(x, AXFOLD_BAD_INPUT, "cannot be indices");
    make_example(&e);
    e.shape.values[1].integer = (int64_t)1 << 53;
    expect_refusal(x, AXFOLD_BAD_INPUT, "2^53");
    make_example(&e);
    expect_refusal(put(&e.members, "structure", axfold_text("hermitian_lower")), AXFOLD_BAD_INPUT,
                   "is not square");
    make_example(&e);
    record options = {0};
    e.members.value.options = put(&options, "order", axfold_text("row_major"));
    expect_refusal(x, AXFOLD_INVALID, "no storage order");
    assert_string_equal(last_error.argument, "x.order");
}

static void a_description_keeps_its_bound_and_structure(void **state) {
    (void)state;
    const int64_t huge = ((int64_t)1 << 53) - 1;
    axf_sparse made = {.format = AXF_COO,
                       .shape = {huge, huge},
                       .mirror = AXF_HERMITIAN,
                       .triangle = AXF_LOWER,
                       .entries = 7,
                       .bounded = true};
    assert_succeeds(axf_shape_sparse(&made, axfold_dtype_named("float32"), NULL, &last_error));
    axf_values values = {0};
    axfold_value x = axf_sparse_value(&values, &made, axfold_value_of_kind(AXFOLD_RECORD));
    axf_sparse sparse;
    assert_succeeds(axf_open_sparse(&x, "x", 0, &sparse, &last_error));
    assert_true(sparse.bounded && sparse.entries == 7 && sparse.shape[1] == huge);
    assert_true(sparse.mirror == AXF_SYMMETRIC && sparse.triangle == AXF_LOWER);
    expect_refusal(&x, AXFOLD_INVALID, "without data");
    axf_free_values(&values);
}

static void records_are_copied_whole(void **state) {
    (void)state;
    example e;
    record outer = {0};
    record meta = {0};
    put(&outer, "matrix", *make_example(&e));
    put(&outer, "count", axfold_integer(5));
    outer.value.meta = put(&meta, "backend", axfold_text("cuda"));
    axfold_context *context = NULL;
    axfold_value *copy = NULL;
    assert_succeeds(axf_create_context(NULL, &context, &last_error));
    assert_succeeds(axf_copy_operand(context, &outer.value, NULL, &copy, &last_error));
    memset(&e, 0, sizeof e);
    const axfold_value *matrix = axfold_member(copy, "matrix");
    assert_memory_equal(axfold_member(matrix, "indices")->array.data, ((int32_t[]){1, 0, 2}), 12);
    assert_int_equal(axfold_member(matrix, "shape")->items[1]->integer, 3);
    assert_string_equal(axfold_member_text(matrix, "format"), "csr");
    assert_int_equal(axfold_member_integer(copy, "count"), 5);
    assert_string_equal(axfold_member_text(copy->meta, "backend"), "cuda");
    axfold_release(copy);
    axf_destroy_context(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(members_become_vectors),
        cmocka_unit_test(records_that_do_not_fit_are_refused),
        cmocka_unit_test(a_description_keeps_its_bound_and_structure),
        cmocka_unit_test(records_are_copied_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
