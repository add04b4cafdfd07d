/* The first small result of a file is put together in memory and written in one go. On the disk,
 * reserving room for HDF5 and giving back what is unused would cost more than the result. */
#include "io/outputs.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_DRAFT_BYTES = 128 << 10, MOST_START_BYTES = 1 << 10, GROWTH_BYTES = 16 << 10 };

static hid_t draft_access(void) {
    hid_t access = io_editing_access();
    if (H5Pset_fapl_core(access, GROWTH_BYTES, false) < 0) {
        io_release(access);
        return H5I_INVALID_HID;
    }
    return access;
}

hid_t io_open_draft(const io_destination *destination, int64_t bytes) {
    static unsigned long drafts; /* under the lock */
    static io_shared_list drafting = {.name = "axfold drafting", .make = draft_access};
    char start[MOST_START_BYTES];
    char name[IO_PATH_SIZE];
    /* HDF5 would leave MATLAB's header out of the image. */
    if (destination->matlab || bytes > MOST_DRAFT_BYTES) {
        return H5I_INVALID_HID;
    }
    ssize_t size = pread(destination->staged.descriptor, start, sizeof start, 0);
    /* It wants a name that no file has, and takes two drafts of one name for the same. The child of
     * a fork may still hold its parent's. */
    if (size <= 0 || size == sizeof start ||
        !io_format(name, sizeof name, "%s/%lu", destination->staged.name, drafts++)) {
        return H5I_INVALID_HID;
    }
    hid_t access = io_share_list(&drafting);
    hid_t file = H5Pset_file_image(access, start, (size_t)size) >= 0
                     ? H5Fopen(name, IO_READ_WRITE, access)
                     : H5I_INVALID_HID;
    io_release(access);
    return file;
}

static axfold_status save(hid_t file, int descriptor, axfold_error *error) {
    ssize_t size = H5Fflush(file, H5F_SCOPE_LOCAL) < 0 ? -1 : H5Fget_file_image(file, NULL, 0);
    if (size <= 0) {
        return io_write_failure(error);
    }
    char *image = malloc((size_t)size);
    if (!image) {
        return IO_NO_MEMORY(error);
    }
    axfold_status status =
        H5Fget_file_image(file, image, (size_t)size) == size ? AXFOLD_OK : io_write_failure(error);
    for (ssize_t done = 0; status == AXFOLD_OK && done < size;) {
        ssize_t put = pwrite(descriptor, image + done, (size_t)(size - done), done);
        if (put < 0 && errno != EINTR) {
            status = io_system_failure("write it", error);
        }
        done += put > 0 ? put : 0;
    }
    free(image);
    return status;
}

axfold_status io_finish_draft(hid_t file, const io_temporary *staged, axfold_status status,
                              axfold_error *error) {
    if (status == AXFOLD_OK) {
        status = save(file, staged->descriptor, error);
    }
    return io_finish_edit(file, status, error);
}
