/* What reader and writer both need to know of MATLAB's v7.3 format. */
#ifndef AXFOLD_IO_MATLAB_H
#define AXFOLD_IO_MATLAB_H

#include "io/library.h"

#define IO_MATLAB_SIGNATURE "MATLAB 7.3 MAT-file"
#define IO_MATLAB_CLASS "MATLAB_class"
#define IO_MATLAB_EMPTY "MATLAB_empty"
enum { IO_MATLAB_HEADER_SIZE = 512 };

/* A type of 0 bits for a class that is not numeric. */
axfold_dtype io_matlab_dtype(const char *class_name);
bool io_is_matlab_file_name(const char *name);
/* Fails unless each name in the clean path can be a variable or a field. */
axfold_status io_check_matlab_path(const char *path, axfold_error *error);

/* These return false on failure. */
bool io_write_matlab_header(int descriptor);
bool io_mark_matlab_array(hid_t dataset, axfold_dtype dtype, bool empty);
bool io_mark_matlab_struct(hid_t group);

#endif
