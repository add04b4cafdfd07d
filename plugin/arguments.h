/* Checking what a host passes against the ports that describe it, and reading it. */
#ifndef AXF_ARGUMENTS_H
#define AXF_ARGUMENTS_H

#include "backends/backend.h"

/* The fields of an axfold_port that every port has; name any others after it. */
#define AXF_PORT_OF(port_name, port_type)                                                          \
    .struct_size = sizeof(axfold_port), .name = (port_name), .type = (port_type)
#define AXF_PORT(port_name, port_type)                                                             \
    { AXF_PORT_OF(port_name, port_type) }

/* The same for an input, which may be anywhere, and for one that must be given. */
#define AXF_INPUT_OF(port_name)                                                                    \
    AXF_PORT_OF(port_name, AXFOLD_PORT_OPERAND), .flags = AXFOLD_TAKES_FILES | AXFOLD_TAKES_DEVICE
#define AXF_REQUIRED_INPUT_OF(port_name) AXF_INPUT_OF(port_name) | AXFOLD_REQUIRED

/* That a value and its members can be read at all. */
axfold_status axf_check_value(const axfold_value *value, const char *name, axfold_error *error);
/* That every name is known, given once and of its port's type, and that none is lacking. */
axfold_status axf_check_arguments(const axfold_operation *operation, const axfold_value *arguments,
                                  axfold_error *error);
/* The same for the options of the operand called `owner`. options may be NULL. */
axfold_status axf_check_options(const axfold_value *options, const axfold_port *const *known,
                                const char *owner, axfold_error *error);
/* The same for a value that takes none. One that is passed over now could never get a meaning. */
axfold_status axf_refuse_options(const axfold_value *value, const char *owner, axfold_error *error);
/* The same for the members of an operand that is a record. */
axfold_status axf_check_members(const axfold_value *record, const axfold_port *const *known,
                                const char *owner, axfold_error *error);

/* "a list", "text", for messages. */
const char *axf_kind_name(const axfold_value *value);
/* For an error from io/, which names an option at most: adds whose it is, and passes the status on.
 */
axfold_status axf_blame(axfold_status status, const char *argument, axfold_error *error);

/* What messages call an operand: "run.h5:/x", or else the argument's name. */
void axf_label_of(const axfold_value *value, const char *name, char *label, size_t size);

/* These read checked values. Where a list is wanted, one item alone serves too. */
uint64_t axf_item_count(const axfold_value *value);
const axfold_value *axf_item(const axfold_value *value, uint64_t i);
bool axf_flag(const axfold_value *arguments, const axfold_port *port);
/* The choice as the port spells it, or its default. */
const char *axf_choice(const axfold_value *arguments, const axfold_port *port);
/* Up to AXFOLD_MAX_RANK extents, none negative. value may be NULL, which gives none. */
axfold_status axf_read_extents(const axfold_value *value, const char *name, int *rank,
                               int64_t *extents, axfold_error *error);

#endif
