/* What reader and writer both need to know of MATLAB's v7.3 format. */
#ifndef AXFOLD_IO_MATLAB_H
#define AXFOLD_IO_MATLAB_H

#include "io/library.h"

#define IO_MATLAB_SIGNATURE "MATLAB 7.3 MAT-file"
#define IO_MATLAB_CLASS "MATLAB_class"
#define IO_MATLAB_FIELDS "MATLAB_fields"
#define IO_MATLAB_EMPTY "MATLAB_empty"
#define IO_MATLAB_SPARSE "MATLAB_sparse"
enum { IO_MATLAB_HEADER_SIZE = 512 };

/* A type of 0 bits for a class that is not numeric. */
axfold_dtype io_matlab_dtype(const char *class_name);
bool io_is_matlab_file_name(const char *name);
/* Fails unless each name in the clean path can be a variable or a field. */
axfold_status io_check_matlab_path(const char *path, axfold_error *error);

/* Whether a group is a single struct, to which fields can be added. */
bool io_is_matlab_struct(hid_t group);

/* These return false on failure. */
bool io_write_matlab_header(int descriptor);
bool io_mark_matlab_array(hid_t dataset, axfold_dtype dtype, bool empty);
bool io_mark_matlab_text(hid_t dataset);
bool io_mark_matlab_sparse(hid_t group, axfold_dtype dtype, int64_t rows);
bool io_mark_matlab_struct(hid_t group);
/* Completes the list of fields of each struct above the path. libmatio loads only those listed. */
bool io_list_matlab_fields(hid_t file, const char *path);

#endif
