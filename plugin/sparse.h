/* A sparse operand or result as it is stored, wherever it lives. */
#ifndef AXF_SPARSE_H
#define AXF_SPARSE_H

#include "backends/common/mirror.h"
#include "plugin/array.h"

typedef enum axf_format { AXF_CSR, AXF_CSC, AXF_COO } axf_format;

/* Its arrays, each of rank 1: indptr, indices and data, or for COO row, col and data. */
enum { AXF_MAJOR, AXF_MINOR, AXF_DATA, AXF_MEMBERS };

typedef struct axf_sparse {
    const char *argument;
    axf_format format;
    int64_t shape[2];
    int base;        /* of indices and pointers alike */
    io_range cut[2]; /* as in an array */
    /* Unless mirror is AXF_NO_MIRROR, it is square and only this triangle of it is stored. */
    axf_mirror mirror;
    axf_triangle triangle;
    int64_t entries; /* stored: the length of data and of the indices */
    bool bounded;    /* a description, in which that is only an upper bound */
    /* Indices and pointers have any real type but bool. The lengths fit each other and the shape;
     * the contents are unchecked. */
    axf_array members[AXF_MEMBERS];
    char labels[AXF_MEMBERS][512]; /* for messages: "cells.h5ad:/X/indptr", or "x.indptr" */
    char label[512];               /* the same for the whole */
    /* Of a group in a file, as in io_sparse; otherwise NULL and empty. */
    const char *producer;
    char identity[160];
    /* Of a slice: whether its entries are the stored ones, and the memory of what is its own. */
    bool window;
    axf_values held;
} axf_sparse;

/* "csr", "csc" and "coo", by axf_format, and then NULL. */
extern const char *const axf_format_names[];
/* "indptr", "col" and the like. */
const char *axf_member_name(const axf_sparse *sparse, int member);
/* "symmetric_upper" and its like, for a mirror other than AXF_NO_MIRROR. */
const char *axf_structure_name(axf_mirror mirror, axf_triangle triangle);

/* Whether a value is meant as a sparse matrix: a RECORD, or a FILE that names a sparse group, in
 * its first match if it is a pattern. False for a file that cannot be opened, which axf_open_array
 * then reports. */
bool axf_is_sparse(const axfold_value *value);
/* Whether a RECORD has the members of one and no others, and so is not just several results. */
bool axf_is_sparse_record(const axfold_value *value);
/* Takes such a value and applies its options. needs is 0 or AXF_WITH_DATA. Reads no array, so it
 * can only describe a slice. A failure leaves nothing to close. */
axfold_status axf_open_sparse(const axfold_value *value, const char *argument, unsigned needs,
                              axf_sparse *sparse, axfold_error *error);
/* The same with data, which reads what a slice needs. */
axfold_status axf_read_sparse(axfold_context *context, const axfold_value *value,
                              const char *argument, axf_sparse *sparse, axfold_error *error);
/* What both start from: it applies every option but the slice. */
axfold_status axf_open_stored_sparse(const axfold_value *value, const char *argument,
                                     unsigned needs, axf_sparse *sparse, axfold_error *error);
void axf_close_sparse(axf_sparse *sparse);

/* Sets the members' forms from format, shape and entries. index_type is "int32", "int64", or NULL
 * for the narrower if the shape allows it; one that is too narrow is an error. */
axfold_status axf_shape_sparse(axf_sparse *sparse, axfold_dtype values, const char *index_type,
                               axfold_error *error);
/* The RECORD value for it, with meta attached. */
axfold_value axf_sparse_value(axf_values *values, const axf_sparse *sparse, axfold_value meta);
/* The same without data, for one that is open. */
axfold_value axf_sparse_description(axf_values *values, const axf_sparse *sparse);

/* The bytes of the members that axf_shape_sparse gave it. */
double axf_sparse_bytes(const axf_sparse *sparse);

#endif
