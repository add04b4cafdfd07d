/* usage: test_guest [cpu|openmp|cuda|pretend [PATTERN]]
 * A pattern chooses among all the tests, and not just among the target's usual ones. */
#include "plugin/guest/guest.h"
#include "support/fixtures.h"

#include <dlfcn.h>

enum { SKIPPED = 77 };

const char *target = "cpu";
static bool on_device;

bool has_device(void) {
    return on_device;
}

static bool is_available(void) {
    axfold_context *context = new_context((axfold_options){0});
    axfold_value *list = NULL;
    assert_succeeds(host()->plugin->backends(context, &list, &last_error));
    bool available = false;
    for (uint64_t i = 0; i < list->count; i++) {
        if (strcmp(axfold_member_text(list->items[i], "name"), backend) == 0) {
            available = axfold_member_integer(list->items[i], "available");
            on_device = axfold_member_integer(list->items[i], "on_device");
            printf("%s: %s\n", target, axfold_member_text(list->items[i], "detail"));
        }
    }
    axfold_release(list);
    host()->plugin->destroy_context(context);
    return available;
}

static int set_up(void **state) {
    int failure = enter_scratch_folder(state);
    if (!failure) {
        prepare_calls();
    }
    return failure;
}

static int tear_down(void **state) {
    free_inputs();
    return leave_scratch_folder(state);
}

static axfold_status find_in_table(void *user, const axfold_operation *operation) {
    (void)user;
    bool found = false;
    FOR_EACH_TRIAL(t) {
        found |= is_call_of(&t, operation->name) && t.expected->status == AXFOLD_OK;
    }
    return found ? AXFOLD_OK : AXFOLD_INVALID;
}

static void the_table_has_every_operation(void **state) {
    (void)state;
    const axfold_plugin *plugin = NULL;
    axfold_host table = {sizeof table, AXFOLD_ABI_VERSION, NULL, find_in_table};
    assert_succeeds(host()->entry(&table, &plugin, &last_error));
}

/* Each test runs where it can find something new. Only those marked so run under the sanitizers. */
enum { CPU = 1, PRETEND = 2, OPENMP = 4, CUDA = 8, SANITIZED = 16 };
static const struct {
    struct CMUnitTest test;
    unsigned targets;
} all[] = {
    {cmocka_unit_test(the_table_has_every_operation), CPU | SANITIZED},
    {cmocka_unit_test(loading_500_times_leaves_nothing_behind), CPU | CUDA},
    {cmocka_unit_test(it_prints_nothing_and_changes_nothing), CPU | OPENMP | CUDA},
    {cmocka_unit_test(floating_point_modes_are_ignored_and_kept), CPU | OPENMP | CUDA},
    {cmocka_unit_test(the_locale_is_ignored_and_kept), CPU},
    {cmocka_unit_test(a_callback_may_call_the_plugin), CPU},
    {cmocka_unit_test(a_hosts_signals_interrupt_nothing), CPU | OPENMP | CUDA},
    {cmocka_unit_test(threads_have_a_context_each), CPU | OPENMP | CUDA},
    {cmocka_unit_test(pthread_cancel_waits_for_the_call), CPU},
    {cmocka_unit_test(a_child_goes_on_with_its_parents_context), CPU | PRETEND | OPENMP | CUDA},
    {cmocka_unit_test(a_fork_may_come_during_other_threads_calls), CPU | OPENMP | CUDA},
    {cmocka_unit_test(a_child_has_no_hold_on_a_file_being_written), CPU},
    {cmocka_unit_test(every_poll_may_cancel), CPU | PRETEND | OPENMP | CUDA | SANITIZED},
    {cmocka_unit_test(every_allocation_may_fail), CPU | PRETEND | SANITIZED},
    {cmocka_unit_test(the_hosts_hdf5_keeps_its_files_and_handler), CPU},
    {cmocka_unit_test(the_hosts_gsl_keeps_its_handler), CPU},
    {cmocka_unit_test(operands_are_read_after_the_hosts_stream), PRETEND | CUDA},
};

static unsigned mask_of_target(void) {
    static const char *const names[] = {"cpu", "pretend", "openmp", "cuda"};
    unsigned mask = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        mask |= (unsigned)(strcmp(target, names[i]) == 0) << i;
    }
    return dlsym(RTLD_DEFAULT, "__asan_init") ? mask | SANITIZED : mask;
}

int main(int count, char **arguments) {
    target = count > 1 ? arguments[1] : target;
    backend = target;
    if (strcmp(target, "pretend") == 0) {
        /* A copy of the plugin, which finds that module beside itself. */
        use_plugin(beside_program("libaxfold.so"));
        backend = "cuda";
    }
    if (!is_available()) {
        const char *required = getenv("AXFOLD_REQUIRE_GPU");
        bool optional = strcmp(target, "cuda") == 0 || strcmp(target, "openmp") == 0;
        return optional && !(required && strcmp(required, "1") == 0) ? SKIPPED : 1;
    }
    if (count > 2) {
        cmocka_set_test_filter(arguments[2]);
    }
    struct CMUnitTest chosen[COUNT_OF(all)];
    size_t chosen_count = 0;
    unsigned mask = mask_of_target();
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (count > 2 || (all[i].targets & mask) == mask) {
            chosen[chosen_count++] = all[i].test;
        }
    }
    return _cmocka_run_group_tests(target, chosen, chosen_count, set_up, tear_down);
}
