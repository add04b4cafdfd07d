/* The attributes that say who wrote a result, and from what. */
#include "io/attributes.h"
#include "io/outputs.h"

#include <stdlib.h>

enum { FIELDS = 5, DECIDING_FIELDS = 4 };

typedef struct fields {
    struct {
        const char *name, *text;
    } at[FIELDS];
} fields;

static fields fields_of(const io_recipe *recipe) {
    static const io_recipe none = {0};
    recipe = recipe ? recipe : &none;
    return (fields){{{"axfold_step", recipe->step},
                     {"axfold_inputs", recipe->inputs},
                     {"axfold_version", recipe->version},
                     {"axfold_workflow", recipe->workflow},
                     {"axfold_backend", recipe->backend}}};
}

bool io_is_result(hid_t object) {
    double format = 0;
    return io_attribute_number(object, IO_FORMAT_TAG, &format) && format == IO_FORMAT_VERSION;
}

static bool path_of(hid_t object, char path[IO_PATH_SIZE]) {
    return H5Iget_name(object, path, IO_PATH_SIZE) > 0;
}

bool io_is_in_place(hid_t object) {
    char path[IO_PATH_SIZE];
    char *written = io_attribute_text(object, IO_PATH_TAG);
    bool same = written && path_of(object, path) && strcmp(written, path) == 0;
    free(written);
    return same;
}

bool io_has_recipe(hid_t object, const io_recipe *recipe) {
    fields all = fields_of(recipe);
    bool same = recipe && recipe->step;
    for (int i = 0; same && i < DECIDING_FIELDS; i++) {
        const char *text = all.at[i].text;
        char *stored = io_attribute_text(object, all.at[i].name);
        same =
            text ? stored && strcmp(stored, text) == 0 : !io_has_attribute(object, all.at[i].name);
        free(stored);
    }
    return same;
}

bool io_write_provenance(hid_t object, const io_recipe *recipe) {
    fields all = fields_of(recipe);
    int32_t format = IO_FORMAT_VERSION;
    char path[IO_PATH_SIZE];
    bool good = io_write_attribute(object, IO_FORMAT_TAG, H5T_NATIVE_INT32, -1, &format) &&
                path_of(object, path) && io_write_text(object, IO_PATH_TAG, path);
    for (int i = 0; good && i < FIELDS; i++) {
        good = !all.at[i].text || io_write_text(object, all.at[i].name, all.at[i].text);
    }
    return good;
}

int64_t io_provenance_bytes(const io_recipe *recipe) {
    fields all = fields_of(recipe);
    size_t bytes = 0;
    for (int i = 0; i < FIELDS; i++) {
        bytes += all.at[i].text ? strlen(all.at[i].text) : 0;
    }
    /* HDF5 may place an attribute twice: in the header first, and then in a heap. */
    return 2 * (int64_t)bytes;
}
