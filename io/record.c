#include "io/record.h"

#include "io/attributes.h"
#include "io/outputs.h"

static void read_fact(hid_t group, io_fact *fact) {
    int64_t values[AXFOLD_MAX_RANK];
    if (io_attribute_word(group, fact->name, fact->text, sizeof fact->text)) {
        fact->kind = AXFOLD_TEXT;
    } else if (io_attribute_integers(group, fact->name, values) == 1) {
        fact->kind = AXFOLD_INTEGER;
        fact->integer = values[0];
    }
}

axfold_status io_read_facts(const char *file, const char *path, io_fact *facts, int count,
                            axfold_error *error) {
    axfold_error unwanted = {0};
    error = error ? error : &unwanted;
    axfold_status status = io_check_library(error);
    if (status != AXFOLD_OK) {
        return status;
    }
    hid_t id = H5I_INVALID_HID;
    io_lock();
    status = io_file_open(file, &id, error);
    if (status == AXFOLD_OK) {
        io_place place;
        status = io_find(id, path, &place, NULL, error);
        bool is_group = status == AXFOLD_OK && io_is_group(place.object);
        for (int i = 0; i < count; i++) {
            facts[i].kind = AXFOLD_NONE;
            if (is_group) {
                read_fact(place.object, &facts[i]);
            }
        }
        io_leave(&place);
    }
    io_release(id);
    io_unlock();
    return io_blame(status, file, id >= 0 ? path : NULL, error);
}

bool io_mark_record(hid_t group, const io_item *item) {
    bool good = true;
    for (int i = 0; good && i < item->fact_count; i++) {
        const io_fact *fact = &item->facts[i];
        good = fact->kind == AXFOLD_TEXT
                   ? io_write_text(group, fact->name, fact->text)
                   : io_write_attribute(group, fact->name, H5T_NATIVE_INT64, -1, &fact->integer);
    }
    return good;
}

axfold_status io_write_record(io_outputs *outputs, const io_output *output, const io_fact *facts,
                              int count, const io_recipe *recipe, axfold_error *error) {
    return io_stage(outputs, output, &(io_item){.facts = facts, .fact_count = count}, recipe,
                    error);
}
