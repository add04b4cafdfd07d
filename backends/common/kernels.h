/* Kernels that are a loop over independent items, written once for every backend.
 *
 * Kernel NAME is a struct axf_NAME_job and a function axf_NAME(job, begin, end) over a range of
 * items. A CPU thread takes a long range, and a GPU thread a single item. A backend may walk one of
 * them its own way, with the same arithmetic: its items file lists those.
 *
 * A kernel must have no local array that it indexes at run time: gcc's offload code does not give
 * each lane of a warp a sound copy of its own, and the results are silently wrong.
 *
 * Nor should it take both `a && b` and `a || b` of two tests of its job: ptxas 13.0 makes them one
 * instruction with two results, and can then use the wrong one.
 *
 * A 64-bit value that is either zero or something just loaded can be read before ptxas 13.0's
 * instruction has cleared it, and is then wrong at random. `./dev hazards` finds such places. */
#ifndef AXF_COMMON_KERNELS_H
#define AXF_COMMON_KERNELS_H

#include "backends/common/kernel_list.h"

#include "backends/common/arrange.h"
#include "backends/common/bloch.h"
#include "backends/common/extremes.h"
#include "backends/common/inspect.h"
#include "backends/common/krylov.h"
#include "backends/common/line_fallback.h"
#include "backends/common/merge.h"
#include "backends/common/misfit.h"
#include "backends/common/permute.h"
#include "backends/common/pieces.h"
#include "backends/common/planes.h"
#include "backends/common/prefix.h"
#include "backends/common/radix.h"
#include "backends/common/scan_exact.h"
#include "backends/common/scatter.h"
#include "backends/common/sift.h"
#include "backends/common/sparse_sum.h"
#include "backends/common/spin_accumulate.h"
#include "backends/common/symmetry.h"
#include "backends/common/wide_count.h"
#include "backends/common/wide_settle.h"
#include "backends/common/xxz.h"

#endif
