#include "plugin/resident.h"

#include "backends/common/bits.h"
#include "plugin/axes.h"
#include "plugin/boxes.h"

#include <inttypes.h>

enum { MOST_NUMBERS = 1 << 20 };
/* A host table this small is bookkeeping, which no budget counts. */
enum { UNCOUNTED = 64 << 10 };

axfold_status axf_run_where_it_pays(axf_step *step, double work) {
    /* CUDA starts in about a quarter of a second, in which a core does about this much. */
    const double start_up = 5e8;
    axfold_context *context = step->context;
    if (step->wanted != AXF_AUTO) {
        return axf_start_engine(context, step->wanted, axf_host_memory, &step->engine, step->error);
    }
    step->reason = "the work is too small to repay starting a GPU";
    if (work > start_up * context->options.threads) {
        if (axf_start_engine(context, AXF_CUDA, axf_host_memory, &step->engine, NULL) ==
            AXFOLD_OK) {
            step->reason = "the work repays starting the GPU";
            return AXFOLD_OK;
        }
        step->reason = "there is no CUDA device";
    }
    return axf_start_engine(context, AXF_CPU, axf_host_memory, &step->engine, step->error);
}

static uint64_t whole_room(const axf_step *step) {
    const axfold_options *options = &step->context->options;
    const axf_device_info *info = &step->engine->info;
    uint64_t room = axf_on_host(info->device) ? options->memory : options->device_memory;
    return info->memory && info->memory < room ? info->memory : room;
}

static uint64_t room_in_use(const axf_step *step) {
    const axf_ledger *ledger = step->context->ledger;
    return axf_on_host(step->engine->info.device) ? ledger->host : ledger->device;
}

double axf_room_left(const axf_step *step) {
    /* No address space is larger, and it keeps every size within an int64. */
    return fmin((double)whole_room(step) - (double)room_in_use(step), 0x1p52);
}

void axf_note_enough(axf_step *step, double bytes) {
    step->enough = (double)room_in_use(step) + bytes;
}

axfold_status axf_check_room(axf_step *step, double bytes) {
    if (bytes <= axf_room_left(step)) {
        return AXFOLD_OK;
    }
    char beside[64] = "";
    if (room_in_use(step) > 0) {
        snprintf(beside, sizeof beside, " beside the %" PRIu64 " in use", room_in_use(step));
    }
    char enough[64] = "";
    if (step->enough >= (double)room_in_use(step) + bytes) {
        snprintf(enough, sizeof enough, "; %.0f would do for every stage", ceil(step->enough));
    }
    step->lacks_room = true;
    return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, NULL,
                       "%s needs at least %.0f bytes (%.3g GiB) of %s memory%s, and "
                       "the budget or the hardware allows %" PRIu64 "%s",
                       step->operation->name, bytes, bytes * 0x1p-30,
                       axf_on_host(step->engine->info.device) ? "host" : "device", beside,
                       whole_room(step), enough);
}

axf_place axf_engines_place(const axf_step *step) {
    return axf_on_host(step->engine->info.device) ? AXF_ON_HOST : AXF_ON_DEVICE;
}

axfold_status axf_place_resident(axf_step *step, axf_array *result) {
    return axf_create_array(step->context, step->engine, axf_engines_place(step), step->planning,
                            &step->values, result, step->error);
}

static axfold_status reserve(axf_step *step, axf_place place, size_t bytes, void **memory) {
    axf_storage *storage = NULL;
    AXF_TRY(axf_new_storage(step->context, step->engine, place, bytes, &storage, step->error));
    axf_own_storage(&step->temporaries, storage);
    *memory = storage->data;
    return AXFOLD_OK;
}

axfold_status axf_kernel_table(axf_step *step, size_t bytes, void **table) {
    return reserve(step, axf_engines_place(step), bytes, table);
}

axfold_status axf_send_table(axf_step *step, const void *table, size_t bytes, void **copy) {
    const axf_engine *engine = step->engine;
    AXF_TRY(axf_kernel_table(step, bytes, copy));
    return bytes ? engine->table->upload(engine->queue, *copy, table, bytes, step->error)
                 : AXFOLD_OK;
}

axfold_status axf_host_table(axf_step *step, size_t bytes, void **table) {
    if (bytes > UNCOUNTED) {
        return reserve(step, AXF_ON_HOST, bytes, table);
    }
    *table = axf_reserve(&step->temporaries, bytes);
    return *table ? AXFOLD_OK : AXF_OUT_OF_MEMORY(step->error);
}

axfold_status axf_kernel_integers(axf_step *step, int64_t count, int64_t **table) {
    void *memory = NULL;
    AXF_TRY(axf_kernel_table(step, (size_t)count * sizeof **table, &memory));
    *table = memory;
    return AXFOLD_OK;
}

axfold_status axf_kernel_doubles(axf_step *step, int64_t count, double **table) {
    void *memory = NULL;
    AXF_TRY(axf_kernel_table(step, (size_t)count * sizeof **table, &memory));
    *table = memory;
    return AXFOLD_OK;
}

void axf_free_table(axf_step *step, const void *table) {
    for (axf_storage **link = &step->temporaries.storage; *link; link = &(*link)->next) {
        axf_storage *storage = *link;
        if (storage->data == table) {
            *link = storage->next;
            axf_free_storage(storage);
            return;
        }
    }
}

double axf_copy_bytes(const axf_step *step, const axf_array *array) {
    return axf_is_within_reach(array, step->engine->info.device)
               ? 0.0
               : (double)axf_array_bytes(&array->form);
}

axfold_status axf_place_temporary(axf_step *step, axf_array *array) {
    array->dataset = NULL;
    AXF_TRY(axf_check_room(step, (double)axf_array_bytes(&array->form)));
    return axf_create_array(step->context, step->engine, axf_engines_place(step), false,
                            &step->temporaries, array, step->error);
}

axfold_status axf_make_resident(axf_step *step, const axf_array *array, axf_array *resident) {
    AXF_TRY(axf_follow_host(step, array->device));
    *resident = *array;
    if (axf_is_within_reach(array, step->engine->info.device)) {
        return AXFOLD_OK;
    }
    AXF_TRY(axf_place_temporary(step, resident));
    return axf_copy_array(step->context, step->engine, array, resident, false, step->error);
}

/* NaN for an integer that no double equals. */
static double exactly(axf_type type, const void *data, int64_t at) {
    if (axf_is_float(type)) {
        return axf_load_float(type, data, at);
    }
    int64_t x = axf_load_integer(type, data, at);
    bool negative = x < 0 && axf_is_signed(type);
    uint64_t size = negative ? 0 - (uint64_t)x : (uint64_t)x;
    if (size && size >> axf_lowest_bit(size) >> 53) {
        return (double)NAN;
    }
    return negative ? -(double)size : (double)size;
}

static axfold_status load_numbers(axf_step *step, const axf_array *array, axf_numbers *numbers) {
    const io_array *form = &array->form;
    io_box all = {{0}, {0}};
    memcpy(all.count, form->shape, sizeof all.count);
    int64_t parts = axf_is_complex(form->dtype) ? 2 : 1;
    void *stored = NULL;
    void *converted = NULL;
    AXF_TRY(axf_host_table(step, (size_t)axf_array_bytes(form), &stored));
    AXF_TRY(axf_host_table(step, (size_t)(numbers->count * parts) * sizeof(double), &converted));
    AXF_TRY(axf_follow_host(step, array->device));
    AXF_TRY(axf_read_box(step->context, array, &all, stored, step->error));
    AXF_TRY(axf_verify_array(array, step->error));

    int64_t strides[AXFOLD_MAX_RANK];
    axf_axes axes;
    axf_dims dims;
    axf_row_major_strides(form, strides);
    axf_sort_axes(form->rank, form->shape, strides, NULL, false, &axes);
    axf_dense_strides(form, form->shape, strides);
    axf_map_axes(&axes, strides, (axf_parts){parts, true}, &dims);
    double *values = converted;
    for (int64_t i = 0; i < numbers->count * parts; i++) {
        values[i] = exactly(axf_kernel_type(form->dtype), stored, axf_offset(&dims, i));
        if (!axf_finite(values[i])) {
            return AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, numbers->name,
                               "element %" PRId64 " of %s is not a finite float64", i / parts,
                               numbers->name);
        }
    }
    numbers->values = values;
    return AXFOLD_OK;
}

axfold_status axf_read_numbers(axf_step *step, const axfold_port *port, bool indices,
                               axf_numbers *numbers) {
    const axfold_value *value = axfold_member(step->call.arguments, port->name);
    *numbers = (axf_numbers){.name = port->name, .given = value != NULL};
    if (!value) {
        return AXFOLD_OK;
    }
    axf_array array;
    unsigned needs = (step->planning ? 0U : AXF_WITH_DATA) | (indices ? AXF_AS_INDICES : 0U);
    AXF_TRY(axf_open_array(value, port->name, needs, &array, step->error));
    numbers->form = array.form;
    numbers->base = array.base;
    numbers->count = axf_product(array.form.rank, array.form.shape);
    axfold_status status = AXFOLD_OK;
    if (numbers->count > MOST_NUMBERS) {
        status = AXFOLD_FAIL(step->error, AXFOLD_BAD_INPUT, port->name,
                             "%s has %" PRId64 " elements; the most is %d", port->name,
                             numbers->count, MOST_NUMBERS);
    } else if (!step->planning) {
        status = load_numbers(step, &array, numbers);
    }
    axf_close_array(&array);
    return status;
}
