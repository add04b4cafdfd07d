/* The partial states that are to be merged, of which one is open at a time. */
#ifndef AXF_PARTS_H
#define AXF_PARTS_H

#include "plugin/state.h"

typedef struct axf_part {
    axfold_value value; /* a RECORD, or a FILE that is no pattern */
    uint64_t identity;
    /* Where its rows of `rest` begin and end for the panel of a merge that starts at an index. */
    int64_t first_index;
    int64_t first_row;
    int64_t end_row;
} axf_part;

typedef struct axf_state_list {
    const char *argument;
    unsigned needs;
    int64_t count;
    axf_part *parts;
} axf_state_list;

/* Takes a state, a pattern or a LIST of them. values keeps the list. */
axfold_status axf_list_states(const axfold_value *value, const char *argument, unsigned needs,
                              axf_values *values, axf_state_list *list, axfold_error *error);
/* Fails if it has changed since it was first opened. */
axfold_status axf_open_part(axf_state_list *list, int64_t number, axf_state *state,
                            axfold_error *error);

#endif
