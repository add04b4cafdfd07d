/* The files of a stack. Each is looked at once. After that only a few are open at a time, and the
 * one that has been idle longest makes room for the next. These functions take the lock themselves,
 * and their errors name the file. */
#ifndef AXFOLD_IO_MEMBERS_H
#define AXFOLD_IO_MEMBERS_H

#include "io/dataset.h"

typedef struct io_members io_members;

/* Gets each file's dataset in turn, which it may not keep. A status but AXFOLD_OK stops. */
typedef axfold_status (*io_member_visitor)(void *user, int64_t number, const io_dataset *dataset,
                                           axfold_error *error);

/* input->file is a pattern. The caller frees *members, even on failure. */
axfold_status io_survey_members(const io_input *input, io_member_visitor visit, void *user,
                                io_members **members, axfold_error *error);
/* Whether a pass that goes to and fro between the files would have HDF5 open them again. */
bool io_members_are_slow_to_revisit(const io_members *members);
/* Any number of threads may read at once. */
axfold_status io_read_member(io_members *members, int64_t number, const io_pick *pick,
                             axfold_error *error);
axfold_status io_verify_members(const io_members *members, axfold_error *error);
void io_free_members(io_members *members);

#endif
