/* Another party's plugin beside ours: every kind of port, several results, and devices. */
#include "command/command.h"

static void parameters_arrive_in_their_declared_types(void **state) {
    (void)state;
    expect_output(
        "echo flag=YES count=-7 tol=1e-10 note=12 format=CSC perm=2 'axes=time, -1'" WITH_GUEST,
        "flag = bool:1\ncount = int:-7\ntol = real:1e-10\nnote = text:12\n"
        "format = text:csc\nperm = list int:2\naxes = list text:time int:-1\n");
    expect_output("echo tol=3 perm=[] note=" WITH_GUEST,
                  "tol = real:3\nnote = text:\nperm = list\n");
    expect_failure("echo count=1.5" WITH_GUEST, 2, "count needs an integer, not '1.5'");
    expect_failure("echo count=99999999999999999999" WITH_GUEST, 2, "fits int64");
    expect_failure("echo tol=1,5" WITH_GUEST, 2, "tol needs a real number");
    expect_failure("echo perm=0,time" WITH_GUEST, 2, "perm needs an integer, not 'time'");
    expect_failure("echo format=dense" WITH_GUEST, 2, "expected csr, csc or coo");
    expect_failure("fail" WITH_GUEST, 2, "fail needs 'status'");
}

static void flags_reach_the_context(void **state) {
    (void)state;
    expect_output("limits --threads 3 --memory 64MiB --device-memory=1.5g" WITH_GUEST,
                  "threads = 3\nmemory = 67108864\ndevice_memory = 1610612736\n");
    expect_output("limits --memory 2GB --device-memory 4096" WITH_GUEST,
                  "threads = 0\nmemory = 2000000000\ndevice_memory = 4096\n");
}

static void each_status_has_its_exit_code(void **state) {
    (void)state;
    static const int codes[] = {0, 1, 2, 3, 4, 5, 3, 75, 75, 1, 1};
    for (size_t status = 1; status < COUNT_OF(codes); status++) {
        char words[512];
        snprintf(words, sizeof words, "fail status=%zu" WITH_GUEST, status);
        expect_failure(words, codes[status], "axfold: failed\\nas asked\n");
    }
}

static void files_are_read_for_a_plugin_that_cannot(void **state) {
    (void)state;
    write_dataset("a.h5", "/v", H5T_NATIVE_DOUBLE, 1, (hsize_t[]){4}, NULL, (double[]){1, 2, 3, 4});
    expect_output("same x=a.h5:/v x.shape=2,2 x.order=column_major" WITH_GUEST,
                  "[[1.0, 3.0],\n [2.0, 4.0]]\n");
    expect_failure("same x=a.h5:/absent" WITH_GUEST, 3, "/absent");
}

static void a_list_port_takes_any_number_of_operands(void **state) {
    (void)state;
    write_dataset("a,b.h5", "/v", H5T_NATIVE_DOUBLE, 1, (hsize_t[]){2}, NULL, (double[]){1, 2});
    expect_output("join parts=[5.0,6.0]" WITH_GUEST, "[5.0, 6.0]\n");
    expect_output("join parts=a,b.h5:/v,a,b.h5:/v parts=7.0" WITH_GUEST,
                  "[1.0, 2.0, 1.0, 2.0, 7.0]\n");
    write_text_file("flow.yaml", "steps:\n"
                                 "- {name: total, op: sum, x: 'a,b.h5:/v'}\n"
                                 "- op: join\n"
                                 "  parts:\n"
                                 "  - total\n"
                                 "  - {file: 'a,b.h5', dataset: v}\n"
                                 "  - {value: [8, 9], dtype: float64}\n");
    expect_output("run flow.yaml" WITH_GUEST, "[3.0, 1.0, 2.0, 8.0, 9.0]\n");
    write_text_file("flow.yaml", "steps: [{op: join, parts: []}]\n");
    expect_failure("run flow.yaml" WITH_GUEST, 2, ":1:27: parts is an empty list");
}

static void several_results_are_printed_and_written_by_name(void **state) {
    (void)state;
    expect_output("halves x=[1.0,2,3,4]" WITH_GUEST,
                  "first = [1.0, 2.0]\nsecond = [3.0, 4.0]\ncount = 4\n");
    assert_contains(expect_success("halves x=[1.0,2] --json" WITH_GUEST).out,
                    "\"result\": {\"kind\": \"record\", \"members\": {\"first\": {\"kind\": "
                    "\"array\", \"dtype\": \"float64\", \"shape\": [1], \"data\": [1.0]}, ");
    expect_success("halves x=[1.0,2,3,4] -o out.h5:/g" WITH_GUEST);
    double second[2];
    int64_t count = 0;
    read_dataset("out.h5", "/g/second", H5T_NATIVE_DOUBLE, 2, second);
    read_dataset("out.h5", "/g/count", H5T_NATIVE_INT64, 1, &count);
    assert_memory_equal(second, ((double[]){3, 4}), sizeof second);
    assert_int_equal(count, 4);
    assert_contains(read_text_attribute("out.h5", "/g", "axfold_inputs"),
                    "{\"plugin\": \"guest\", \"version\": \"7\"}");
    assert_contains(expect_success("halves x=[1.0,2,3,4] -o out.h5:/g" WITH_GUEST).err,
                    "is up to date");
}

static void later_steps_name_one_of_several_results(void **state) {
    (void)state;
    write_text_file("flow.yaml", "steps:\n"
                                 "- {name: h.1, op: halves, x: [1.0, 2, 3, 4]}\n"
                                 "- {op: sum, x: 'h.1.${member}'}\n");
    expect_output("run flow.yaml --set member=second" WITH_GUEST, "7.0\n");
    expect_output("run flow.yaml --set member=count" WITH_GUEST, "4\n");
    expect_failure("check flow.yaml --set member=frist" WITH_GUEST, 2,
                   ":3:16: the step 'h.1' has no result 'frist'; did you mean 'first'?");
    assert_contains(expect_success("check flow.yaml --set member=first" WITH_GUEST).out,
                    "{first: float64 [2], second: float64 [2], count: int64 []}");
}

static void a_device_array_moves_only_for_those_who_cannot_reach_it(void **state) {
    (void)state;
    write_text_file("flow.yaml",
                    "steps:\n"
                    "- {name: a, op: same, x: [1, 2], to_device: yes, output: 'a.h5:/a'}\n"
                    "- {name: maker, op: probe, x: a}\n"
                    "- {name: host_only, op: same, x: a}\n"
                    "- {name: other_plugin, op: sum, x: a}\n"
                    "- {name: printed, op: same, x: 5, to_device: yes}\n");
    const char *out = expect_success("run flow.yaml" WITH_GUEST).out;
    assert_contains(out, "maker.device = 12\n");
    assert_contains(out, "host_only = [1, 2]\nother_plugin = 3\nprinted = 5\n");
    int64_t written[2];
    read_dataset("a.h5", "/a", H5T_NATIVE_INT64, 2, written);
    assert_memory_equal(written, ((int64_t[]){1, 2}), sizeof written);
}

static void an_intermediate_is_released_after_its_last_use(void **state) {
    (void)state;
    write_text_file("flow.yaml", "steps:\n"
                                 "- {name: a, op: same, x: 1}\n"
                                 "- {name: b, op: same, x: a}\n"
                                 "- {name: c, op: same, x: b}\n"
                                 "- {op: same, x: c, output: 'out.h5:/c'}\n"
                                 "- {op: probe, x: a}\n");
    /* Five plans, and a alone of the results. */
    expect_output("run flow.yaml" WITH_GUEST, "device = 1\nlive = 6\n");
}

static void plugins_that_cannot_be_loaded(void **state) {
    (void)state;
    write_text_file("notes.so", "not a library\n");
    expect_failure("ops --plugin absent.so", 4, "'absent.so'");
    expect_failure("ops --plugin notes.so", 4, "'notes.so'");
    assert_int_equal(run_program("/bin/cp", "'" GUEST_PLUGIN "' twin.so").code, 0);
    expect_output("same x=1 --plugin twin.so --plugin ./twin.so", "1\n");
    expect_failure("ops --plugin twin.so" WITH_GUEST, 4, "'same' is already in twin.so");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(parameters_arrive_in_their_declared_types),
        scratch_test(flags_reach_the_context),
        scratch_test(each_status_has_its_exit_code),
        scratch_test(files_are_read_for_a_plugin_that_cannot),
        scratch_test(a_list_port_takes_any_number_of_operands),
        scratch_test(several_results_are_printed_and_written_by_name),
        scratch_test(later_steps_name_one_of_several_results),
        scratch_test(a_device_array_moves_only_for_those_who_cannot_reach_it),
        scratch_test(an_intermediate_is_released_after_its_last_use),
        scratch_test(plugins_that_cannot_be_loaded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
