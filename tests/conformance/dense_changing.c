/* dense_to_sparse of a file that another program rewrites during the second pass. */
#include "conformance/matrices.h"
#include "support/fixtures.h"

#include <stdio.h>

enum { ROWS = 32, COLUMNS = 1600, EVERY = 4 };

typedef struct meddler {
    uint8_t after[COLUMNS][ROWS];
    long offset; /* of the data in the file */
    bool done;
} meddler;

static void meddle(void *user, uint64_t done, uint64_t total) {
    meddler *m = user;
    if (m->done || 2 * done <= total) {
        return;
    }
    FILE *file = fopen("input.h5", "r+b");
    require(file && fseek(file, m->offset, SEEK_SET) == 0);
    require(fwrite(m->after, sizeof m->after, 1, file) == 1);
    /* Its time may not have moved on yet, so its size does. */
    require(fseek(file, 0, SEEK_END) == 0 && fputc(0, file) == 0 && fclose(file) == 0);
    m->done = true;
}

static long write_input(void) {
    static uint8_t before[COLUMNS][ROWS];
    for (int column = 0; column < COLUMNS; column += EVERY) {
        before[column][0] = 1;
    }
    (void)remove("input.h5");
    write_dataset("input.h5", "/x", H5T_NATIVE_UINT8, 2, (const hsize_t[]){COLUMNS, ROWS}, NULL,
                  before);
    write_text_attribute("input.h5", "/x", "storage_order", "column_major");
    hid_t file = H5Fopen("input.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t dataset = H5Dopen2(file, "/x", H5P_DEFAULT);
    long offset = (long)H5Dget_offset(dataset);
    H5Dclose(dataset);
    H5Fclose(file);
    return offset;
}

void dense_to_sparse_notices_a_file_that_changes(void **state) {
    (void)state;
    const axfold_operation *operation = operation_named("dense_to_sparse");
    /* First each tile keeps its count, with its entries in the last row, which has no room for
     * them. Then every element becomes an entry. */
    for (int filler = 0; filler < 2; filler++) {
        static meddler m;
        m = (meddler){.offset = write_input()};
        memset(m.after, filler, sizeof m.after);
        for (int column = 0; column < COLUMNS; column += EVERY) {
            m.after[column][ROWS - 1] = 1;
        }
        /* Room for the result, but not for all that the first pass finds as well. */
        record settings = {0};
        axfold_context *context = new_context(
            (axfold_options){.backend = current_target->backend,
                             .threads = 2,
                             .memory = 8000,
                             .device_memory = 8000,
                             .settings = put(&settings, "tile_bytes", axfold_integer(2000)),
                             .user = &m,
                             .progress = meddle});
        record arguments = {0};
        axfold_call call = {.arguments = put(&arguments, "x", axfold_file("input.h5", "/x"))};
        axfold_value *result = NULL;
        assert_int_equal(try_call(operation->run, operation, context, call, &result),
                         AXFOLD_BAD_INPUT);
        assert_contains(last_error.message, "changed while it was being read");
        host()->plugin->destroy_context(context);
    }
}
