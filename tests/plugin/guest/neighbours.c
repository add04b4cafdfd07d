/* Hosts that use the plugin's libraries themselves. */
#include "plugin/guest/allocator.h"
#include "plugin/guest/guest.h"
#include "plugin/guest/points.h"
#include "support/fixtures.h"

#include <gsl/gsl_errno.h>
#include <gsl/gsl_vector.h>

static herr_t count_error(hid_t stack, void *user) {
    (void)stack;
    ++*(int *)user;
    return 0;
}

static void perform_all(void) {
    FOR_EACH_TRIAL(t) {
        assert_expected(&t, perform_once(t));
    }
}

void the_hosts_hdf5_keeps_its_files_and_handler(void **state) {
    (void)state;
    H5E_auto2_t usual = NULL;
    void *usual_data = NULL;
    int errors = 0;
    H5Eget_auto2(H5E_DEFAULT, &usual, &usual_data);
    H5Eset_auto2(H5E_DEFAULT, count_error, &errors);

    /* One that it is writing, and one that the plugin reads too. */
    write_dataset("own.h5", "/x", H5T_NATIVE_INT, 1, (hsize_t[]){2}, NULL, (int[]){1, 2});
    hid_t own = H5Fopen("own.h5", H5F_ACC_RDWR, H5P_DEFAULT);
    hid_t shared = H5Fopen(INPUT_FILE, H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t written = H5Dopen2(own, "/x", H5P_DEFAULT);
    hid_t read = H5Dopen2(shared, "/offsets", H5P_DEFAULT);
    perform_all();
    trial t = {.call = &(small_call){.text = "sum x=own.h5:/x"}};
    assert_int_equal(perform_once(t).status, AXFOLD_BUSY);

    hid_t strong = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fclose_degree(strong, H5F_CLOSE_STRONG);
    hid_t exclusive = H5Fopen("part1.h5", H5F_ACC_RDONLY, strong);
    t.call = &(small_call){.text = "sum x=part1.h5:/tame"};
    assert_int_equal(perform_once(t).status, AXFOLD_BUSY);
    H5Fclose(exclusive);
    H5Pclose(strong);

    assert_int_equal(errors, 0);
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE | H5F_OBJ_DATASET | H5F_OBJ_GROUP),
                     4);
    int offsets[5] = {0};
    assert_true(H5Dread(read, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, offsets) >= 0);
    assert_int_equal(offsets[3], 200);
    assert_true(H5Dwrite(written, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, offsets + 2) >= 0);
    assert_true(H5Dopen2(own, "/absent", H5P_DEFAULT) < 0);
    assert_int_equal(errors, 1);
    H5Dclose(read);
    H5Dclose(written);
    assert_true(H5Fclose(shared) >= 0 && H5Fclose(own) >= 0);
    read_dataset("own.h5", "/x", H5T_NATIVE_INT, 2, offsets);
    assert_memory_equal(offsets, ((int[]){3, 200}), 2 * sizeof(int));
    H5Eset_auto2(H5E_DEFAULT, usual, usual_data);

    /* Between calls the plugin holds no file of HDF5's, so the host may even shut it down. */
    H5close();
    perform_all();
}

static int gsl_errors;

static void count_gsl_error(const char *reason, const char *file, int line, int code) {
    (void)reason;
    (void)file;
    (void)line;
    (void)code;
    gsl_errors++;
}

/* This program links the shared GSL. Failing allocations are what makes the plugin's complain. */
void the_hosts_gsl_keeps_its_handler(void **state) {
    (void)state;
    gsl_error_handler_t *usual = gsl_set_error_handler(count_gsl_error);
    watch_allocations(FAILING);
    forget_points();
    FOR_EACH_TRIAL(t) {
        if (t.setting == PLAIN && (is_call_of(&t, "lanczos") || is_call_of(&t, "pulse_design"))) {
            begin_survey();
            do {
                perform_once(t);
                stand_down();
            } while (aim_at_next(false));
        }
    }
    watch_allocations(UNWATCHED);
    assert_int_equal(gsl_errors, 0);
    gsl_vector_view one = gsl_vector_view_array((double[]){0}, 1);
    gsl_vector_subvector(&one.vector, 1, 1);
    assert_int_equal(gsl_errors, 1);
    assert_true(gsl_set_error_handler(usual) == count_gsl_error);
}
