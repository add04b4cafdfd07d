/* Sharing HDF5 with a host. */
#include "io/library.h"
#include "tests/io/support.h"

static hid_t new_list(void) {
    return H5Pcreate(H5P_FILE_ACCESS);
}

static void a_shared_list_is_never_taken_for_one_that_has_its_id(void **state) {
    (void)state;
    io_shared_list list = {.name = "ours", .make = new_list};
    hid_t first = io_share_list(&list);
    assert_true(first > 0 && io_share_list(&list) == first);
    assert_true(H5close() >= 0);
    /* HDF5 numbers its ids from the start again. */
    hid_t hosts = H5I_INVALID_HID;
    for (int made = 0; made < 1000 && hosts < first; made++) {
        hosts = new_list();
    }
    hid_t second = io_share_list(&list);
    assert_true(second > 0 && second != first);
    assert_int_equal(H5Iget_ref(hosts), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shared_list_is_never_taken_for_one_that_has_its_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
