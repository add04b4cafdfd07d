/* Workflows of several steps: what runs, what is printed and what reaches the disk. */
#include "command/command.h"

#include <sys/stat.h>
#include <unistd.h>

static const char chain[] = "vars: {axes: 2, backend: auto}\n"
                            "steps:\n"
                            "- name: rows\n"
                            "  op: sum\n"
                            "  x: counts.h5:/cube\n"
                            "  axes: ${axes}\n"
                            "  backend: ${backend}\n"
                            "- {op: sum, x: rows, axes: 1, output: 'out.h5:/total'}\n";

static void expect_totals(double first, double second) {
    double totals[2];
    read_dataset("out.h5", "/total", H5T_NATIVE_DOUBLE, 2, totals);
    assert_memory_equal(totals, ((double[]){first, second}), sizeof totals);
}

static void an_unchanged_run_does_nothing(void **state) {
    (void)state;
    write_counts();
    write_text_file("flow.yaml", chain);
    assert_string_equal(expect_success("run flow.yaml").err, "axfold: wrote out.h5:/total\n");
    expect_totals(66, 210);
    struct stat before;
    assert_int_equal(stat("out.h5", &before), 0);

    outcome got = expect_success("run flow.yaml --threads 1 --memory 32M --backend cpu");
    assert_string_equal(got.err, "axfold: out.h5:/total is up to date\n");
    expect_output("run flow.yaml --set backend=cpu --json",
                  "{\"up_to_date\": true, \"steps\": ["
                  "{\"name\": \"rows\", \"op\": \"sum\", \"needed\": false, \"output\": null, "
                  "\"backend\": null, \"skipped\": 0, \"result\": null}, "
                  "{\"name\": null, \"op\": \"sum\", \"needed\": false, \"output\": {\"file\": "
                  "\"out.h5\", \"dataset\": \"/total\", \"up_to_date\": true}, "
                  "\"backend\": null, \"skipped\": 0, \"result\": null}]}\n");
    assert_contains(expect_success("check flow.yaml").out, "out.h5:/total (up to date)");
    struct stat after;
    assert_int_equal(stat("out.h5", &after), 0);
    assert_int_equal(after.st_ino, before.st_ino);
    assert_memory_equal(&after.st_mtim, &before.st_mtim, sizeof after.st_mtim);
    assert_int_equal(count_entries("."), 3);
}

static void a_change_behind_an_earlier_step_is_seen(void **state) {
    (void)state;
    write_counts();
    write_text_file("flow.yaml", chain);
    expect_success("run flow.yaml");
    assert_contains(expect_success("run flow.yaml --set axes=1").err, "wrote");

    write_dataset("new.h5", "/cube", H5T_NATIVE_DOUBLE, 3, (hsize_t[]){2, 1, 1}, NULL,
                  (double[]){5, 6});
    assert_int_equal(rename("new.h5", "counts.h5"), 0);
    assert_contains(expect_success("run flow.yaml --set axes=1").err, "wrote");
    expect_totals(5, 6);
}

static void the_recorded_workflow_runs_again(void **state) {
    (void)state;
    write_counts();
    assert_int_equal(rename("counts.h5", "${odd}.h5"), 0);
    expect_success("sum x=${odd}.h5:/cube axes=1,2 -o out.h5:/total");
    write_text_file("again.yaml", read_text_attribute("out.h5", "/total", "axfold_workflow"));
    assert_contains(expect_success("run again.yaml").err, "is up to date");
    assert_int_equal(unlink("out.h5"), 0);
    expect_success("run again.yaml");
    expect_totals(66, 210);
}

static void the_record_keeps_characters_that_yaml_would_alter(void **state) {
    (void)state;
    static const char *const names[] = {"a \xe2\x80\xa8 b.h5", "a \xe2\x80\xa9 b.h5",
                                        "a \xc2\x85 b.h5", "\xef\xbf\xbe\xef\xbf\xbf.h5"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        write_counts();
        assert_int_equal(rename("counts.h5", names[i]), 0);
        char words[128];
        snprintf(words, sizeof words, "sum 'x=%s:/cube' axes=1,2 -o out.h5:/total", names[i]);
        expect_success(words);
        write_text_file("again.yaml", read_text_attribute("out.h5", "/total", "axfold_workflow"));
        assert_int_equal(unlink("out.h5"), 0);
        expect_success("run again.yaml");
        expect_totals(66, 210);
    }
}

static void only_stale_outputs_and_printed_results_are_computed(void **state) {
    (void)state;
    write_text_file("flow.yaml", "steps:\n"
                                 "- {name: a, op: sum, x: [1, 2], output: 'a.h5:/s'}\n"
                                 "- {name: b, op: sum, x: [3, 4], output: 'b.h5:/s'}\n"
                                 "- {name: c, op: sum, x: [5, 6], output: 'c.h5:/s'}\n"
                                 "- {op: mean, x: a}\n");
    expect_output("run flow.yaml", "3.0\n");
    assert_int_equal(unlink("b.h5"), 0);
    const char *plan = expect_success("check flow.yaml").out;
    assert_contains(plan, "a: sum\n");
    assert_contains(plan, "b: sum\n");
    assert_contains(plan, "c: sum (will not run)\n");
    outcome got = expect_success("run flow.yaml");
    assert_string_equal(got.out, "3.0\n");
    assert_string_equal(got.err, "axfold: a.h5:/s is up to date\naxfold: wrote b.h5:/s\n"
                                 "axfold: c.h5:/s is up to date\n");
}

static void several_printed_results_are_labelled(void **state) {
    (void)state;
    write_text_file("flow.yaml", "steps:\n"
                                 "- {name: a, op: sum, x: [[1, 2], [3, 4]], axes: []}\n"
                                 "- {name: rows, op: sum, x: a, axes: 1, keepdims: true}\n"
                                 "- {op: sum, x: a, x.shape: 4, axes: 0}\n");
    expect_output("run flow.yaml", "rows =\n[[3],\n [7]]\nstep 3 = 10\n");
}

static void a_late_failure_leaves_the_old_outputs(void **state) {
    (void)state;
    write_text_file("flow.yaml", "steps:\n"
                                 "- {op: sum, x: '${a}', axes: 1, output: 'out.h5:/total'}\n"
                                 "- {op: sum, x: 1}\n"
                                 "- {op: sum, x: [9223372036854775807, '${b}']}\n");
    expect_failure("run flow.yaml --set a=[[1.0],[2.0]] --set b=1", 3, "flow.yaml:4:");
    expect_success("run flow.yaml --set a=[[1.0],[2.0]] --set b=0");
    expect_failure("run flow.yaml --set a=[[3.0],[4.0]] --set b=1", 3, "flow.yaml:4:");
    expect_totals(1, 2);
}

/* The first step would fail with exit 3 if it ran. */
static void everything_is_checked_before_any_step_runs(void **state) {
    (void)state;
    write_text_file("notes.txt", "keep me\n");
    write_text_file("flow.yaml", "steps:\n"
                                 "- {name: a, op: sum, x: [9223372036854775807, 1]}\n"
                                 "- {op: sum, x: a, axes: '${axes}', output: '${out}:/s'}\n");
    expect_failure("run flow.yaml --set axes=0 --set out=out.h5", 2, "flow.yaml:3:25: ");
    expect_failure("run flow.yaml --set axes=[] --set out=notes.txt", 5, "flow.yaml:3:44: ");
    expect_success("check flow.yaml --set axes=[] --set out=out.h5");
    assert_int_equal(count_entries("."), 2);
}

static void steps_cannot_meet_through_a_file(void **state) {
    (void)state;
    write_text_file("flow.yaml", "steps:\n"
                                 "- {name: first, op: sum, x: 1, output: 'out.h5:/s'}\n"
                                 "- {op: sum, x: '${x}', output: '${out}'}\n");
    const char *reading = "run flow.yaml --set x=./out.h5://./s --set out=b.h5:/s";
    expect_failure(reading, 2, "flow.yaml:3:16: ./out.h5:/s is written by the step on line 2");
    expect_failure("run flow.yaml --set x=first --set out=./out.h5:/s", 2, "flow.yaml:3:");
    expect_success("run flow.yaml --set x=first --set out=out.h5:/t");
    expect_failure(reading, 2, "use its name, 'first'");
}

static void the_backend_of_a_step_overrides_the_flag(void **state) {
    (void)state;
    write_text_file("flow.yaml", "steps:\n- {op: sum, x: [1, 2], backend: cuda}\n");
    expect_failure("run flow.yaml --backend cpu", 4, "flow.yaml:2:");
    write_text_file("flow.yaml", "steps:\n- {op: sum, x: [1, 2], backend: cpu}\n");
    assert_contains(expect_success("run flow.yaml --json").out, "\"backend\": \"cpu\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(an_unchanged_run_does_nothing),
        scratch_test(a_change_behind_an_earlier_step_is_seen),
        scratch_test(the_recorded_workflow_runs_again),
        scratch_test(the_record_keeps_characters_that_yaml_would_alter),
        scratch_test(only_stale_outputs_and_printed_results_are_computed),
        scratch_test(several_printed_results_are_labelled),
        scratch_test(a_late_failure_leaves_the_old_outputs),
        scratch_test(everything_is_checked_before_any_step_runs),
        scratch_test(steps_cannot_meet_through_a_file),
        scratch_test(the_backend_of_a_step_overrides_the_flag),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
