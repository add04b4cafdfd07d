/* An operand or a result, wherever it lives: a dataset, a scratch file, host or device memory. */
#ifndef AXF_ARRAY_H
#define AXF_ARRAY_H

#include "io/io.h"
#include "plugin/values.h"

typedef struct axf_array {
    io_array form;
    int64_t strides[AXFOLD_MAX_RANK];
    const char *dims[AXFOLD_MAX_RANK]; /* borrowed names; NULL where an axis has none */
    axfold_device device;
    char *data;                 /* element 0, if it is in memory; NULL in a description */
    io_dataset *dataset;        /* if it is in an HDF5 file */
    const axf_storage *spilled; /* if data maps a scratch file */
    int base;                   /* what the first index is, if it holds indices */
    /* What its slice took of each axis; all zero where that is the whole axis, in order. */
    io_range cut[AXFOLD_MAX_RANK];
} axf_array;

enum {
    AXF_WITH_DATA = 1,    /* a description will not do */
    AXF_AS_INDICES = 2,   /* takes `base` */
    AXF_WITH_MISSING = 4, /* otherwise reading a dataset fails at a missing element */
    AXF_RAW = 8           /* as if it had the option raw=true */
};

/* That its options have the names and types of an input's. Only indices take `base`. */
axfold_status axf_check_input_options(const axfold_value *value, const char *name, bool indices,
                                      axfold_error *error);
/* Takes an ARRAY or a FILE and applies its options. name is the argument's, for errors. */
axfold_status axf_open_array(const axfold_value *value, const char *name, unsigned needs,
                             axf_array *array, axfold_error *error);
/* The same for a vector, as which Nx1 and 1xN serve too. label names it if it is none. */
axfold_status axf_open_vector(const axfold_value *value, const char *name, const char *label,
                              unsigned needs, axf_array *array, axfold_error *error);
/* Makes a dataset's reads fail at a missing element. label names it then. */
axfold_status axf_guard_array(axf_array *array, const char *label, axfold_error *error);
void axf_close_array(axf_array *array);

/* Gives an array whose form is set its dense strides and a place, and unless `describe` memory.
 * It has no fill value yet. */
axfold_status axf_create_array(axfold_context *context, const axf_engine *engine, axf_place place,
                               bool describe, axf_values *values, axf_array *array,
                               axfold_error *error);
/* The ARRAY value for it. Adds what the array itself knows to meta, and attaches that. */
axfold_value axf_array_value(axf_values *values, const axf_array *array, axfold_value meta);
axfold_value axf_dataset_value(axf_values *values, const io_info *info);

static inline int64_t axf_item_size(axfold_dtype dtype) {
    return dtype.bits / 8;
}

static inline bool axf_is_complex(axfold_dtype dtype) {
    return dtype.code == AXFOLD_TYPE_COMPLEX;
}

/* Whether kernels on this device can address it. */
static inline bool axf_is_within_reach(const axf_array *array, axfold_device device) {
    return !array->dataset && !array->spilled && axf_same_device(array->device, device);
}

/* The axis that is k-th fastest in an order. */
static inline int axf_axis_by_speed(const io_array *form, int k) {
    return form->order == IO_COLUMN_MAJOR ? k : form->rank - 1 - k;
}

/* The type of the real numbers in it. */
axf_type axf_kernel_type(axfold_dtype dtype);
int64_t axf_product(int rank, const int64_t *extents);
int64_t axf_array_bytes(const io_array *form);
/* Fails unless a shape is small enough to count its elements in a double, and its bytes. */
axfold_status axf_check_shape(const io_array *form, const char *name, axfold_error *error);
/* The strides of a dense block of these extents, in the form's order. */
void axf_dense_strides(const io_array *form, const int64_t *extents, int64_t *strides);
/* The strides that number its elements as users do, whatever its order. */
void axf_row_major_strides(const io_array *form, int64_t *strides);
/* " at index [1, 2]" for a row-major index, and nothing for a lone number. */
void axf_place_text(const io_array *form, int64_t index, char *text, size_t size);
/* "float32 [2, 3]", for messages. */
const char *axf_form_text(const io_array *form, char *text, size_t size);

#endif
