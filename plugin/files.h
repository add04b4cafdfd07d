/* The file services extension. */
#ifndef AXF_FILES_H
#define AXF_FILES_H

#include <axfold/axfold.h>

extern const axfold_files axf_files;

#endif
