/* What may be replaced, and what may be added to. */
#include "tests/io/support.h"

#include <sys/stat.h>
#include <unistd.h>

static axfold_status claim(io_outputs *outputs, const char *file, const char *path) {
    bool up_to_date = false;
    return io_claim(outputs, OUTPUT(file, path, ), NULL, NULL, &up_to_date, &failure);
}

static void results_are_added_and_replaced(void **state) {
    (void)state;
    expect_ok(save_number("o.h5", "/g/a", 1, false));
    expect_ok(save_number("o.h5", "/g/b", 2, false));
    write_text_attribute("o.h5", "/g/b", "units", "K");
    expect_ok(save_number("o.h5", "/g/a", 3, false));
    assert_int_equal(stored_number("o.h5", "/g/a"), 3);
    assert_int_equal(stored_number("o.h5", "/g/b"), 2);
    assert_string_equal(read_text_attribute("o.h5", "/g/b", "units"), "K");
    assert_int_equal(count_entries("."), 1);
}

static void another_file_needs_force_every_time(void **state) {
    (void)state;
    write_counting("a.h5", "/g/theirs", DIMS(4), H5P_DEFAULT);
    write_text_attribute("a.h5", "/", "title", "run 7");
    for (int32_t round = 0; round < 2; round++) {
        expect_failure(save_number("a.h5", "/g/x", 9, false), AXFOLD_NO_OUTPUT, "--force");
        expect_ok(save_number("a.h5", "/g/x", round, true));
        assert_int_equal(stored_number("a.h5", "/g/x"), round);
    }
    expect_bytes(INPUT("a.h5", "/g/theirs", ), counting(4), 16);
    assert_string_equal(read_text_attribute("a.h5", "/", "title"), "run 7");
    assert_int_equal(count_entries("."), 1);
}

static void anything_else_makes_a_file_another(void **state) {
    (void)state;
    for (int kind = 0; kind < 5; kind++) {
        remove("o.h5");
        expect_ok(save_number("o.h5", "/g/x", 1, false));
        if (kind < 2) {
            write_text_attribute("o.h5", kind ? "/g" : "/", "note", "mine");
        } else if (kind == 2) {
            write_group("o.h5", "/empty");
        } else {
            hid_t file = open_to_edit("o.h5");
            assert_true((kind == 3 ? H5Lcreate_soft("/g/x", file, "/z", 0, 0)
                                   : H5Lcreate_hard(file, "/g/x", file, "/z", 0, 0)) >= 0);
            H5Fclose(file);
        }
        expect_failure(save_number("o.h5", "/y", 2, false), AXFOLD_NO_OUTPUT, "--force");
    }
}

static void force_replaces_nothing_of_anothers(void **state) {
    (void)state;
    write_counting("a.h5", "/g/x", DIMS(4), H5P_DEFAULT);
    expect_ok(save_number("a.h5", "/ours", 1, true));
    expect_ok(save_number("a.h5", "/newer", 1, true));
    write_attribute("a.h5", "/newer", "axfold_format", H5T_NATIVE_INT32, &(int32_t){2});
    hid_t file = open_to_edit("a.h5");
    H5Lcreate_soft("/ours", file, "/soft", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_external("b.h5", "/", file, "/far", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    write_text_file("notes.txt", "not HDF5");
    static const char *const cases[][3] = {{"a.h5", "/g/x", "not a result"},
                                           {"a.h5", "/g", "not a result"},
                                           {"a.h5", "/g/x/y", "/g/x is not a group"},
                                           {"a.h5", "/soft", "/soft is a link"},
                                           {"a.h5", "/far/x", "/far is a link"},
                                           {"a.h5", "/newer", "newer version"},
                                           {"notes.txt", "/x", "not an HDF5 file"},
                                           {".", "/x", "a folder"},
                                           {"/dev/null", "/x", "a device"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        io_outputs *outputs = begin(true);
        expect_failure(claim(outputs, cases[i][0], cases[i][1]), AXFOLD_NO_OUTPUT, cases[i][2]);
        io_discard(outputs);
    }
    assert_int_equal(file_size("notes.txt"), 8);
}

static void an_input_is_protected_under_every_name(void **state) {
    (void)state;
    expect_ok(save_number("o.h5", "/x", 1, false));
    hid_t file = open_to_edit("o.h5");
    H5Lcreate_soft("/x", file, "/soft", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_hard(file, "/x", file, "/hard", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    file = open_to_edit("master.h5");
    H5Lcreate_external("o.h5", "/soft", file, "/far", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    assert_int_equal(symlink("o.h5", "symbolic.h5"), 0);
    assert_int_equal(link("o.h5", "hard.h5"), 0);
    static const char *const names[][2] = {{"./o.h5", "x/"},      {"o.h5", "/soft"},
                                           {"o.h5", "/hard"},     {"master.h5", "/far"},
                                           {"symbolic.h5", "/x"}, {"hard.h5", "/x"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        io_outputs *outputs = begin(true);
        expect_ok(io_protect(outputs, "missing.h5", "/x", &failure));
        expect_ok(io_protect(outputs, names[i][0], names[i][1], &failure));
        expect_failure(claim(outputs, "o.h5", "/x"), AXFOLD_NO_OUTPUT, "the run reads it");
        expect_ok(claim(outputs, "o.h5", "/y"));
        io_discard(outputs);
    }
}

static void the_rules_hold_at_commit_too(void **state) {
    (void)state;
    expect_ok(save_number("o.h5", "/x", 1, false));
    io_outputs *outputs = begin(false);
    expect_ok(stage_number(outputs, "o.h5", "/x", 2));
    expect_ok(io_protect(outputs, "o.h5", "/x", &failure));
    expect_failure(io_commit(outputs, &failure), AXFOLD_NO_OUTPUT, "the run reads it");

    outputs = begin(false);
    expect_ok(stage_number(outputs, "first.h5", "/x", 2));
    expect_ok(stage_number(outputs, "second.h5", "/x", 2));
    write_text_file("second.h5", "came meanwhile");
    expect_failure(io_commit(outputs, &failure), AXFOLD_NO_OUTPUT, "never replaced");
    assert_int_equal(count_entries("."), 2);
    assert_int_equal(stored_number("o.h5", "/x"), 1);
}

static void claims_may_not_collide(void **state) {
    (void)state;
    assert_int_equal(symlink("o.h5", "link.h5"), 0);
    io_outputs *outputs = begin(false);
    expect_ok(claim(outputs, "o.h5", "/g/x"));
    expect_failure(claim(outputs, "./link.h5", "g//x"), AXFOLD_INVALID, "two outputs");
    expect_failure(claim(outputs, "o.h5", "/g"), AXFOLD_INVALID, "/g/x");
    expect_failure(claim(outputs, "o.h5", "/g/x/y"), AXFOLD_INVALID, "inside");
    expect_failure(stage_number(outputs, "o.h5", "/g", 1), AXFOLD_INVALID, "inside");
    expect_ok(claim(outputs, "o.h5", "/g/xy"));
    expect_ok(claim(outputs, "other.h5", "/g/x"));
    expect_ok(stage_number(outputs, "o.h5", "/g/x", 1));
    expect_failure(stage_number(outputs, "o.h5", "/g/x", 2), AXFOLD_INVALID, "two outputs");
    expect_ok(io_commit(outputs, &failure));
    assert_int_equal(stored_number("o.h5", "/g/x"), 1);
    assert_int_equal(count_entries("."), 2);
}

static void save_group(const char *member) {
    io_outputs *outputs = begin(false);
    expect_ok(claim(outputs, "o.h5", "/g"));
    expect_ok(io_write_group(outputs, OUTPUT("o.h5", "/g", ), NULL, 0, &(io_recipe){.step = "s"},
                             &failure));
    expect_ok(stage_number(outputs, "o.h5", member, 7));
    expect_ok(io_write_group(outputs, OUTPUT("o.h5", "/g/inner", ), NULL, 0, NULL, &failure));
    expect_ok(stage_number(outputs, "o.h5", "/g/inner/x", 8));
    expect_ok(io_commit(outputs, &failure));
}

static void a_group_is_replaced_whole(void **state) {
    (void)state;
    save_group("/g/old");
    expect_ok(save_number("o.h5", "/g-", 1, false));
    save_group("/g/new");
    expect_ok(save_number("o.h5", "/h", 1, false));
    assert_int_equal(stored_number("o.h5", "/g/new"), 7);
    assert_int_equal(stored_number("o.h5", "/g/inner/x"), 8);
    assert_string_equal(read_text_attribute("o.h5", "/g", "axfold_step"), "s");
    expect_refusal(INPUT("o.h5", "/g/old", ), AXFOLD_BAD_INPUT, "no such dataset");
    expect_failure(save_number("o.h5", "/g/new", 1, true), AXFOLD_NO_OUTPUT, "replaced whole");

    io_outputs *outputs = begin(true);
    expect_ok(io_protect(outputs, "o.h5", "/g/inner/x", &failure));
    expect_failure(claim(outputs, "o.h5", "/g"), AXFOLD_NO_OUTPUT, "the run reads it");
    io_discard(outputs);
    write_counting("o.h5", "/g/theirs", DIMS(2), H5P_DEFAULT);
    expect_failure(save_number("o.h5", "/g", 1, true), AXFOLD_NO_OUTPUT, "did not write");
}

static void references_between_results_survive(void **state) {
    (void)state;
    expect_ok(save_number("o.h5", "/a", 1, false));
    expect_ok(save_number("o.h5", "/b", 2, false));
    hobj_ref_t reference = 0;
    hid_t file = open_to_edit("o.h5");
    H5Rcreate(&reference, file, "/b", H5R_OBJECT, H5I_INVALID_HID);
    H5Fclose(file);
    write_attribute("o.h5", "/a", "see", H5T_STD_REF_OBJ, &reference);
    expect_ok(save_number("o.h5", "/c", 3, false));

    char name[8] = "";
    file = open_to_edit("o.h5");
    hid_t attribute = H5Aopen_by_name(file, "/a", "see", H5P_DEFAULT, H5P_DEFAULT);
    H5Aread(attribute, H5T_STD_REF_OBJ, &reference);
    H5Rget_name(file, H5R_OBJECT, &reference, name, sizeof name);
    H5Aclose(attribute);
    H5Fclose(file);
    assert_string_equal(name, "/b");
}

/* Replaces two results in turn, and returns the size of the file. */
static int64_t replace_often(const char *file, bool varying, int rounds) {
    for (int round = 0; round < rounds; round++) {
        memory_result x;
        int64_t count = varying && round % 3 == 0 ? 2000 : 20000;
        in_memory(&x, "int32", IO_ROW_MAJOR, 1, &count, counting(count));
        x.result.dims = (const char *[]){"n"};
        io_output output = {file, round % 2 ? "/x" : "/y", round % 2 ? "gzip" : NULL, 0, {0}};
        expect_ok(save(&output, &x.result, &(io_recipe){.step = "sum"}, true));
    }
    return file_size(file);
}

static void a_file_of_results_keeps_no_dead_space(void **state) {
    (void)state;
    int64_t early = replace_often("o.h5", true, 6);
    assert_int_equal(replace_often("o.h5", true, 24), early);
}

static void in_another_file_a_result_reuses_its_space(void **state) {
    (void)state;
    write_counting("a.h5", "/theirs", DIMS(1000), H5P_DEFAULT);
    int64_t early = replace_often("a.h5", false, 6);
    assert_in_range(replace_often("a.h5", false, 40), 1, early + 4096);
}

/* As after new.attrs.update(result.attrs) in h5py. */
static void write_lookalike(const char *path, const char *original) {
    write_counting("o.h5", path, DIMS(2), H5P_DEFAULT);
    write_attribute("o.h5", path, "axfold_format", H5T_NATIVE_INT32, &(int32_t){1});
    write_text_attribute("o.h5", path, "axfold_path", original);
}

static void copied_attributes_do_not_make_a_result(void **state) {
    (void)state;
    save_group("/g/x");
    assert_string_equal(read_text_attribute("o.h5", "/g/x", "axfold_path"), "/g/x");
    write_lookalike("/mine", "/g/x");
    write_lookalike("/g/inner/mine", "/g/inner/x");
    expect_failure(save_number("o.h5", "/mine", 1, true), AXFOLD_NO_OUTPUT, "did not write");
    expect_failure(save_number("o.h5", "/g", 1, true), AXFOLD_NO_OUTPUT, "did not write");
    expect_ok(save_number("o.h5", "/other", 1, false));
    expect_bytes(INPUT("o.h5", "/mine", ), counting(2), 8);
    expect_bytes(INPUT("o.h5", "/g/inner/mine", ), counting(2), 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        io_test(results_are_added_and_replaced),
        io_test(another_file_needs_force_every_time),
        io_test(anything_else_makes_a_file_another),
        io_test(force_replaces_nothing_of_anothers),
        io_test(an_input_is_protected_under_every_name),
        io_test(the_rules_hold_at_commit_too),
        io_test(claims_may_not_collide),
        io_test(a_group_is_replaced_whole),
        io_test(references_between_results_survive),
        io_test(a_file_of_results_keeps_no_dead_space),
        io_test(in_another_file_a_result_reuses_its_space),
        io_test(copied_attributes_do_not_make_a_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
