/* Running item kernels, prefix sums and sorts on a step's backend. Pointers are in its memory. */
#ifndef AXF_PRIMITIVES_H
#define AXF_PRIMITIVES_H

#include "backends/common/kernel_list.h"
#include "plugin/resident.h"

/* Does nothing if there are no items. Lets the host cancel afterwards. */
axfold_status axf_run_kernel(axf_step *step, axf_kernel kernel, const void *job, int64_t items);

/* A kernel may keep notes in those that are not sent. */
enum { AXF_MOST_TALLIES = 128 };

/* The same for a kernel whose job points to a few tallies: sends them, sets *pointer, which is that
 * field of the job, and brings them back. */
axfold_status axf_run_tallied(axf_step *step, axf_kernel kernel, const void *job, int64_t items,
                              int64_t **pointer, int64_t *tallies, int count);

/* Brings a few bytes to the host. */
axfold_status axf_fetch(axf_step *step, void *target, const void *source, size_t bytes);

/* Zeroes a large table of 8-byte words, on the CPU with all threads. */
axfold_status axf_clear_table(axf_step *step, void *memory, int64_t words);

/* Replaces each of `length` counts by the sum of those before it, and stores the sum of all after
 * them: the array has one place more. total, on the host, may be NULL. */
axfold_status axf_prefix(axf_step *step, int64_t *counts, int64_t length, int64_t *total);

/* Sorts stably by keys below 2^bits. May swap the buffers with the spare ones. */
axfold_status axf_sort_pairs(axf_step *step, axf_pairs *pairs, int bits);

#endif
