/* The bonds of a lattice named as in ring:16, chain:9 or square:4x4. */
#ifndef AXF_OPS_LATTICE_H
#define AXF_OPS_LATTICE_H

#include "backends/backend.h"
#include "backends/common/xxz.h"

typedef struct axf_lattice {
    int64_t sites;
    int64_t bond_count;
    double bonds[2 * AXF_MAX_SITES][2]; /* doubles, as a user's own bonds are read */
} axf_lattice;

axfold_status axf_parse_lattice(const char *text, axf_lattice *lattice, axfold_error *error);

#endif
