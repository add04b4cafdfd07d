/* The names of the item kernels of kernels.h, each with the items that a CPU thread takes at once.
 */
#ifndef AXF_COMMON_KERNEL_LIST_H
#define AXF_COMMON_KERNEL_LIST_H

#define AXF_LINES_IN_TASK 256

/* clang-format off */
#define AXF_EACH_KERNEL(X) \
    X(prefix_totals, 1) X(prefix_spread, 1) X(radix_count, 1) X(radix_move, 1) \
    X(check_pointers, 2048) X(check_counts, 1024) X(make_guide, 4096) X(inspect, 1024) \
    X(make_keys, 16384) X(find_pointers, 4096) X(add_pointers, 32768) X(find_repeat, 16384) \
        X(fill, 16384) X(fill_both, 16384) X(mark_kept, 16384) X(list_kept, 32768) \
    X(widen, 32768) X(group_sums, 512) X(line_sums, AXF_LINES_IN_TASK) X(count_pieces, 4096) \
        X(add_pieces, 1) X(settle_doubts, 64) \
    X(symmetry_check, 16384) X(krylov_dots, 1024) X(krylov_combine, 1024) X(krylov_fold, 1024) \
        X(krylov_draw, 65536) X(krylov_widen, 65536) X(krylov_peak, 65536) \
    X(pointer_run, 16384) X(sparse_sum, 1) X(number_picks, 16384) X(fold_replicas, 16384) \
    X(scan_totals, 1) X(scan_fold, 256) X(scan_spread, 256) X(scan_prefixes, 1) \
        X(scan_exact_totals, 4) X(scan_exact, 4) \
    X(mark_along, 32) X(fill_along, 64) X(mark_across, 1024) X(fill_across, 512) \
        X(point_lines, 16384) X(tally_piece, 16384) X(place_piece, 8192) \
    X(blank, 1 << 18) X(scatter, 16384) \
    X(xxz_width, 4096) X(xxz_rows, 4096) X(xxz_exact, 256) \
    X(merge_heads, 16384) X(merge_addends, 16384) \
    X(extremes, 1) X(merge_extremes, 4096) \
    X(permute, 1) \
    X(wide_bounds, 65536) X(wide_count, 1) X(wide_settle, 1) \
    X(fill_planes, 32768) X(fold_spins, 512) X(spin_accumulate, 1) \
    X(bloch_simulate, 64) X(bloch_gradient, 1) \
    X(misfit, 4096) X(find_negative, 65536)
/* clang-format on */

/* Those that only the cpu backend has. */
#define AXF_EACH_CPU_KERNEL(X)                                                                     \
    X(count_minors, 1) X(total_minors, 8192) X(place_minors, 8192) X(transpose, 1)

#define AXF_KERNEL_ID(name, batch) AXF_KERNEL_##name,
enum { AXF_EACH_KERNEL(AXF_KERNEL_ID) AXF_EACH_CPU_KERNEL(AXF_KERNEL_ID) };

#endif
