#include "plugin/planes.h"

#include "backends/common/planes.h"
#include "plugin/boxes.h"
#include "plugin/primitives.h"
#include "plugin/tiles.h"

static int input_count(const axf_planes *planes) {
    int count = 0;
    while (count < AXF_MOST_PLANE_INPUTS && planes->inputs[count].parts) {
        count++;
    }
    return count;
}

int64_t axf_plane_count(const axf_planes *planes) {
    int64_t count = 0;
    for (int i = 0; i < input_count(planes); i++) {
        count += planes->inputs[i].columns * planes->inputs[i].parts;
    }
    return count;
}

static bool is_staged(const axf_step *step, const axf_plane_input *input) {
    return input->array && !axf_is_within_reach(input->array, step->engine->info.device);
}

static int64_t stored_item_bytes(const axf_plane_input *input) {
    return axf_max(input->columns * axf_item_size(input->array->form.dtype), 1);
}

/* The buffer that staged inputs pass through, a piece at a time. */
static int64_t piece_bytes(const axf_step *step, const axf_planes *planes, int64_t tile) {
    int64_t widest = 0;
    for (int i = 0; i < input_count(planes); i++) {
        const axf_plane_input *input = &planes->inputs[i];
        widest = axf_max(widest, is_staged(step, input) ? stored_item_bytes(input) : 0);
    }
    int64_t most = axf_min(AXF_DEVICE_TILE, axf_tile_budget(step->context, axf_host_memory));
    return widest ? widest * axf_clamp(most / widest, 1, tile) : 0;
}

double axf_planes_bytes(const axf_step *step, const axf_planes *planes, int64_t tile) {
    return 8.0 * (double)axf_plane_count(planes) * (double)tile +
           (double)piece_bytes(step, planes, tile);
}

/* Completes a job for elements that lie at these strides. */
static axfold_status widen(axf_step *step, const axf_plane_input *input, axf_fill_planes_job job,
                           const int64_t *strides, int64_t count) {
    const io_array *form = &input->array->form;
    job.type = axf_kernel_type(form->dtype);
    job.paired = axf_is_complex(form->dtype);
    for (int axis = 0; axis < form->rank; axis++) {
        *(axis == input->axis ? &job.item_stride : &job.column_stride) =
            strides[axis] * (job.paired ? 2 : 1);
    }
    return axf_run_kernel(step, AXF_KERNEL_fill_planes, &job, count);
}

static io_box box_of(const axf_plane_input *input, int64_t first, int64_t count) {
    io_box box = {{0}, {0}};
    memcpy(box.count, input->array->form.shape, sizeof box.count);
    if (input->axis != AXF_SAME_FOR_ALL) {
        box.start[input->axis] = first;
        box.count[input->axis] = count;
    }
    return box;
}

static axfold_status stage(axf_step *step, const axf_planes *planes, const axf_plane_input *input,
                           axf_fill_planes_job job, int64_t first, int64_t count) {
    const axf_engine *engine = step->engine;
    const io_array *form = &input->array->form;
    int64_t room = piece_bytes(step, planes, planes->pitch);
    int64_t piece = input->axis == AXF_SAME_FOR_ALL ? count : room / stored_item_bytes(input);
    void *buffer = NULL;
    AXF_TRY(engine->table->staging(engine->queue, (size_t)room, &buffer, step->error));
    job.data = planes->stored ? planes->stored : buffer;
    for (int64_t done = 0; done < count; done += piece) {
        int64_t items = axf_min(piece, count - done);
        io_box box = box_of(input, first + done, items);
        AXF_TRY(axf_read_box(step->context, input->array, &box, buffer, step->error));
        if (planes->stored) {
            int64_t bytes = axf_product(form->rank, box.count) * axf_item_size(form->dtype);
            AXF_TRY(engine->table->upload(engine->queue, planes->stored, buffer, (size_t)bytes,
                                          step->error));
        }
        int64_t strides[AXFOLD_MAX_RANK];
        axf_dense_strides(form, box.count, strides);
        AXF_TRY(widen(step, input, job, strides, items));
        job.planes += items;
    }
    return axf_verify_array(input->array, step->error);
}

static axfold_status make_room(axf_step *step, axf_planes *planes, int64_t tile) {
    AXF_TRY(axf_check_room(step, axf_planes_bytes(step, planes, tile)));
    void *data = NULL;
    AXF_TRY(axf_kernel_table(step, (size_t)(8 * axf_plane_count(planes) * tile), &data));
    planes->data = data;
    planes->pitch = tile;
    for (int i = 0; i < input_count(planes); i++) {
        const axf_array *array = planes->inputs[i].array;
        AXF_TRY(array ? axf_follow_host(step, array->device) : AXFOLD_OK);
    }
    int64_t piece = axf_on_host(step->engine->info.device) ? 0 : piece_bytes(step, planes, tile);
    return piece ? axf_kernel_table(step, (size_t)piece, &planes->stored) : AXFOLD_OK;
}

axfold_status axf_load_planes(axf_step *step, axf_planes *planes, int64_t first, int64_t count) {
    if (count == 0 || (planes->first == first && planes->count == count)) {
        return AXFOLD_OK;
    }
    AXF_TRY(planes->pitch ? AXFOLD_OK : make_room(step, planes, count));
    planes->count = 0;
    double *next = planes->data;
    for (int i = 0; i < input_count(planes); i++) {
        const axf_plane_input *input = &planes->inputs[i];
        axf_fill_planes_job job = {.otherwise = input->otherwise,
                                   .columns = input->columns,
                                   .parts = input->parts,
                                   .planes = next,
                                   .pitch = planes->pitch};
        next += input->columns * input->parts * planes->pitch;
        if (!input->array || input->columns == 0) {
            AXF_TRY(axf_run_kernel(step, AXF_KERNEL_fill_planes, &job, count));
        } else if (is_staged(step, input)) {
            AXF_TRY(stage(step, planes, input, job, first, count));
        } else {
            io_box box = box_of(input, first, count);
            job.data = axf_box_start(input->array, &box);
            AXF_TRY(widen(step, input, job, input->array->strides, count));
        }
    }
    planes->first = first;
    planes->count = count;
    return AXFOLD_OK;
}
