/* The file services extension. */
#include "support/check.h"
#include "support/fixtures.h"
#include "support/host.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>

static const int32_t numbers[] = {0, 1, 2, 3, 4, 5};

static void datasets_are_described_listed_and_read(void **state) {
    (void)state;
    write_dataset("in.h5", "/g/a", H5T_STD_I32LE, 2, (hsize_t[]){3, 2}, (hsize_t[]){3, 1}, numbers);
    write_text_attribute("in.h5", "/g/a", "storage_order", "column_major");
    write_dataset("in.h5", "/text", H5T_C_S1, 0, NULL, NULL, "");
    axfold_context *context = new_context((axfold_options){0});
    const axfold_files *files = host()->files;

    axfold_value location = axfold_file("in.h5", "/g/a");
    axfold_value *value = NULL;
    assert_succeeds(files->describe(context, &location, &value, &last_error));
    assert_null(value->array.data);
    assert_memory_equal(value->array.shape, ((int64_t[]){2, 3}), 2 * sizeof(int64_t));
    assert_int_equal(axfold_member(value->meta, "chunks")->items[1]->integer, 3);
    axfold_release(value);

    assert_succeeds(files->read(context, &location, &value, &last_error));
    assert_memory_equal(value->array.strides, ((int64_t[]){1, 2}), 2 * sizeof(int64_t));
    assert_memory_equal(value->array.data, numbers, sizeof numbers);
    axfold_release(value);

    location.dataset = "/";
    assert_succeeds(files->list(context, &location, &value, &last_error));
    assert_int_equal(value->count, 2);
    assert_int_equal(axfold_member(value, "/g/a")->kind, AXFOLD_ARRAY);
    assert_int_equal(axfold_member(value, "/text")->kind, AXFOLD_TEXT);
    axfold_release(value);
    host()->plugin->destroy_context(context);
}

static void a_sparse_group_is_described_read_and_written(void **state) {
    (void)state;
    write_dataset("in.h5", "/m/data", H5T_STD_I32LE, 1, (hsize_t[]){2}, NULL, numbers + 4);
    write_dataset("in.h5", "/m/row", H5T_STD_I32LE, 2, (hsize_t[]){2, 1}, NULL, numbers + 1);
    write_dataset("in.h5", "/m/col", H5T_STD_I32LE, 2, (hsize_t[]){1, 2}, NULL, numbers + 2);
    write_integers_attribute("in.h5", "/m", "shape", 2, (int64_t[]){3, 3});
    write_text_attribute("in.h5", "/m", "structure", "symmetric_upper");
    axfold_context *context = new_context((axfold_options){0});
    const axfold_files *files = host()->files;
    record options = {0};
    axfold_value location = axfold_file("in.h5", "/m");
    location.options = put(&options, "base", axfold_integer(1));

    axfold_value *value = NULL;
    assert_succeeds(files->describe(context, &location, &value, &last_error));
    assert_null(axfold_member(value, "row")->array.data);
    assert_int_equal(axfold_member(value, "row")->array.ndim, 1);
    assert_non_null(axfold_member_text(value->meta, "identity"));
    axfold_release(value);

    axfold_outputs *outputs = NULL;
    axfold_value output = axfold_file("out.h5", "/copy");
    assert_succeeds(files->begin(context, 0, &outputs, &last_error));
    assert_succeeds(files->write(outputs, &output, &location, NULL, &last_error));
    assert_succeeds(files->commit(outputs, &last_error));
    assert_succeeds(files->read(context, &output, &value, &last_error));
    assert_memory_equal(axfold_member(value, "col")->array.data, numbers + 2, 2 * sizeof *numbers);
    assert_string_equal(axfold_member_text(value, "format"), "coo");
    assert_string_equal(axfold_member_text(value, "structure"), "symmetric_upper");
    assert_int_equal(axfold_member_integer(value, "base"), 1);
    axfold_release(value);

    output.dataset = "/";
    assert_succeeds(files->list(context, &output, &value, &last_error));
    assert_int_equal(value->count, 1);
    assert_int_equal(axfold_member(value, "/copy")->kind, AXFOLD_RECORD);
    axfold_release(value);
    host()->plugin->destroy_context(context);
}

static void a_record_becomes_a_group_at_commit(void **state) {
    (void)state;
    axfold_dtype type = axfold_dtype_named("int32");
    record members = {0};
    put(&members, "all", axfold_array((void *)numbers, type, 1, (int64_t[]){6}, NULL));
    put(&members, "backwards",
        axfold_array((void *)&numbers[5], type, 1, (int64_t[]){3}, (int64_t[]){-2}));
    record recipe = {0};
    put(&recipe, "step", axfold_text("a step"));
    axfold_value location = axfold_file("out.h5", "/result");
    axfold_context *context = new_context((axfold_options){0});
    const axfold_files *files = host()->files;

    /* Discarded, committed, and then found up to date. */
    for (int round = 0; round < 3; round++) {
        axfold_outputs *outputs = NULL;
        int32_t up_to_date = -1;
        assert_succeeds(files->begin(context, 0, &outputs, &last_error));
        assert_succeeds(files->claim(outputs, &location, &members.value, &recipe.value, &up_to_date,
                                     &last_error));
        assert_int_equal(up_to_date, round == 2);
        assert_succeeds(
            files->write(outputs, &location, &members.value, &recipe.value, &last_error));
        if (round == 1) {
            assert_succeeds(files->commit(outputs, &last_error));
        } else {
            files->discard(outputs);
        }
        assert_int_equal(count_entries("."), round > 0);
    }
    int32_t read[3];
    read_dataset("out.h5", "/result/backwards", H5T_NATIVE_INT32, 3, read);
    assert_memory_equal(read, ((int32_t[]){5, 3, 1}), sizeof read);
    assert_string_equal(read_text_attribute("out.h5", "/result", "axfold_version"), AXFOLD_VERSION);
    host()->plugin->destroy_context(context);
}

static void wrong_output_options_are_named(void **state) {
    (void)state;
    axfold_context *context = new_context((axfold_options){0});
    axfold_outputs *outputs = NULL;
    assert_succeeds(host()->files->begin(context, 0, &outputs, &last_error));
    axfold_value x = axfold_array(NULL, axfold_dtype_named("int32"), 1, (int64_t[]){6}, NULL);
    const char *const names[] = {"compression", "level"};
    const char *const blamed[] = {"output.compression", "output.level"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        record options = {0};
        axfold_value location = axfold_file("out.h5", "/x");
        location.options = put(&options, names[i], axfold_text("tight"));
        assert_int_equal(host()->files->claim(outputs, &location, &x, NULL, NULL, &last_error),
                         AXFOLD_INVALID);
        assert_string_equal(last_error.argument, blamed[i]);
    }
    host()->files->discard(outputs);
    host()->plugin->destroy_context(context);
}

static bool is_unchanged(axfold_context *context, const char *workflow) {
    int32_t answer = -1;
    assert_succeeds(host()->files->unchanged(context, "out.h5", workflow, &answer, &last_error));
    return answer;
}

static void a_seal_vouches_for_a_workflow_and_its_inputs(void **state) {
    (void)state;
    const axfold_files *files = host()->files;
    axfold_context *context = new_context((axfold_options){0});
    axfold_value input = axfold_file("in.h5", "/x");
    axfold_value output = axfold_file("out.h5", "/x");
    record recipe = {0};
    put(&recipe, "step", axfold_text("a step"));
    put(&recipe, "workflow", axfold_text("a workflow"));
    assert_false(is_unchanged(context, "a workflow"));

    axfold_outputs *outputs = NULL;
    assert_succeeds(files->begin(context, 0, &outputs, &last_error));
    write_dataset("in.h5", "/x", H5T_NATIVE_INT32, 1, (hsize_t[]){6}, NULL, numbers);
    assert_succeeds(files->protect(outputs, &input, &last_error));
    assert_succeeds(files->claim(outputs, &output, &input, &recipe.value, NULL, &last_error));
    /* From here on, a write to the input is sure to give it another time. */
    struct stat stamp;
    struct timespec now;
    require(clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0 && stat("in.h5", &stamp) == 0);
    assert_true(now.tv_sec > stamp.st_ctim.tv_sec ||
                (now.tv_sec == stamp.st_ctim.tv_sec && now.tv_nsec > stamp.st_ctim.tv_nsec));
    assert_succeeds(files->write(outputs, &output, &input, &recipe.value, &last_error));
    assert_succeeds(files->commit(outputs, &last_error));

    bool has_seal = getxattr("out.h5", "user.axfold.seal", NULL, 0) >= 0 || errno != ENOTSUP;
    assert_int_equal(is_unchanged(context, "a workflow"), has_seal);
    assert_false(is_unchanged(context, "another"));
    require(utimensat(AT_FDCWD, "in.h5", (struct timespec[]){stamp.st_atim, stamp.st_mtim}, 0) ==
            0);
    assert_false(is_unchanged(context, "a workflow"));
    assert_int_equal(files->unchanged(context, NULL, "", &(int32_t){0}, NULL), AXFOLD_INVALID);
    host()->plugin->destroy_context(context);
}

static void no_slot_passes_over_an_option(void **state) {
    (void)state;
    write_dataset("in.h5", "/x", H5T_NATIVE_INT32, 1, (hsize_t[]){6}, NULL, numbers);
    const axfold_files *files = host()->files;
    axfold_context *context = new_context((axfold_options){0});
    record options = {0};
    record members = {0};
    axfold_value input = axfold_file("in.h5", "/x");
    axfold_value output = axfold_file("out.h5", "/x");
    axfold_value group = *put(&members, "x", input);
    input.options = group.options = put(&options, "globs", axfold_bool(1));

    axfold_value *listing = NULL;
    assert_int_equal(files->list(context, &input, &listing, &last_error), AXFOLD_INVALID);
    assert_string_equal(last_error.argument, "input.globs");
    axfold_outputs *outputs = NULL;
    assert_succeeds(files->begin(context, 0, &outputs, &last_error));
    assert_int_equal(files->protect(outputs, &input, &last_error), AXFOLD_INVALID);
    assert_contains(last_error.message, "it takes order, shape, slice, glob, raw, base");
    assert_int_equal(files->claim(outputs, &output, &group, NULL, NULL, NULL), AXFOLD_INVALID);
    assert_int_equal(files->write(outputs, &output, &group, NULL, &last_error), AXFOLD_INVALID);
    assert_string_equal(last_error.argument, "value.globs");
    files->discard(outputs);
    assert_int_equal(files->begin(context, 4, &outputs, NULL), AXFOLD_INVALID);
    assert_null(outputs);
    host()->plugin->destroy_context(context);
}

static void the_limits_are_the_contexts(void **state) {
    (void)state;
    uint32_t threads = 0;
    uint64_t memory = 0;
    axfold_context *context = new_context((axfold_options){.threads = 3});
    assert_succeeds(host()->plugin->limits(context, &threads, &memory, &last_error));
    assert_true(threads == 3 && memory > 0);
    host()->plugin->destroy_context(context);
    context = new_context((axfold_options){.memory = 5 << 20});
    assert_succeeds(host()->plugin->limits(context, &threads, &memory, &last_error));
    assert_true(threads > 0 && memory == 5 << 20);
    assert_int_equal(host()->plugin->limits(context, NULL, &memory, NULL), AXFOLD_INVALID);
    host()->plugin->destroy_context(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(datasets_are_described_listed_and_read),
        scratch_test(a_sparse_group_is_described_read_and_written),
        scratch_test(a_record_becomes_a_group_at_commit),
        scratch_test(wrong_output_options_are_named),
        scratch_test(no_slot_passes_over_an_option),
        scratch_test(a_seal_vouches_for_a_workflow_and_its_inputs),
        scratch_test(the_limits_are_the_contexts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
