#include "plugin/sparse_pick.h"

/* Finds an index's place in a range without dividing. Times the inverse of the step's odd part, and
 * rotated by its power of two, a multiple of the step becomes its quotient, and no other number
 * becomes one that small. */
typedef struct sieve {
    uint64_t start;
    uint64_t inverse;
    unsigned twos;
    uint64_t count;
} sieve;

static sieve sieve_of(io_range range) {
    unsigned twos = (unsigned)__builtin_ctzll((uint64_t)range.step);
    uint64_t odd = (uint64_t)(range.step / ((int64_t)1 << twos));
    uint64_t inverse = odd; /* to 3 bits, which each of Newton's steps doubles */
    for (int i = 0; i < 5; i++) {
        inverse *= 2 - odd * inverse;
    }
    return (sieve){(uint64_t)range.start, inverse, twos, (uint64_t)range.count};
}

/* Below the count for those in the range. */
AXF_INLINE uint64_t place_in(const sieve *range, int64_t index) {
    uint64_t x = ((uint64_t)index - range->start) * range->inverse;
    return x >> range->twos | x << (-range->twos & 63);
}

typedef struct picking {
    const axf_selection *selection;
    axf_picker *picker;
    sieve of[2];
    axf_indexes indexes[2];
    int64_t extents[2];
    int64_t begin; /* the stored entry that the buffers start with */
    int64_t kept;
} picking;

static void note_fault(const picking *p, int64_t at, int64_t line) {
    if (p->begin + at < p->picker->fault) {
        p->picker->fault = p->begin + at;
        p->picker->fault_line = line;
    }
}

AXF_INLINE void put_index(void *indexes, int size, int64_t at, uint64_t index) {
    if (size == 4) {
        ((uint32_t *)indexes)[at] = (uint32_t)index;
    } else {
        ((uint64_t *)indexes)[at] = index;
    }
}

/* In a line that is wanted, of a matrix without a mirror. Each entry is stored whether it is kept
 * or not, since no branch could predict that. */
AXF_INLINE void pick_by_minor(picking *p, int64_t from, int64_t to, axf_type type, bool keeping) {
    const axf_indexes minors = {p->indexes[AXF_MINOR].data, type, p->indexes[AXF_MINOR].base, 1, 0};
    const sieve range = p->of[AXF_MINOR];
    const axf_picker picker = *p->picker;
    int64_t extent = p->extents[AXF_MINOR];
    int64_t kept = p->kept;
    for (int64_t at = from; at < to; at++) {
        int64_t minor = axf_load_index(&minors, at);
        if (!axf_is_below(minor, extent)) {
            note_fault(p, at, 0);
            break;
        }
        uint64_t place = place_in(&range, minor);
        if (keeping) {
            put_index(picker.kept[AXF_MINOR], picker.index_size, kept,
                      place + (uint64_t)minors.base);
            picker.origins[kept] = at;
        }
        kept += place < range.count;
    }
    p->kept = kept;
}

static bool suits_mirror(const picking *p, int64_t at, int64_t major, int64_t minor) {
    const axf_sparse *stored = p->selection->stored;
    if (major != minor) {
        return (minor < major) == ((stored->triangle == AXF_LOWER) != (stored->format == AXF_CSC));
    }
    axf_type type = axf_kernel_type(stored->members[AXF_DATA].form.dtype);
    return stored->mirror != AXF_HERMITIAN ||
           axf_load_float(type, p->picker->stored[AXF_DATA], 2 * at + 1) == 0.0;
}

/* origin is the entry's place in the buffers, with its bits flipped for a mirror image. */
AXF_INLINE void offer(picking *p, int64_t major, int64_t minor, int64_t origin, bool keeping) {
    uint64_t places[2] = {place_in(&p->of[AXF_MAJOR], major), place_in(&p->of[AXF_MINOR], minor)};
    if (keeping) {
        const axf_picker *picker = p->picker;
        uint64_t base = (uint64_t)p->indexes[AXF_MINOR].base;
        bool swapped = p->selection->unfolds && p->selection->stored->format == AXF_CSC;
        put_index(picker->kept[swapped], picker->index_size, p->kept, places[AXF_MAJOR] + base);
        put_index(picker->kept[!swapped], picker->index_size, p->kept, places[AXF_MINOR] + base);
        picker->origins[p->kept] = origin;
    }
    p->kept +=
        (places[AXF_MAJOR] < p->of[AXF_MAJOR].count) & (places[AXF_MINOR] < p->of[AXF_MINOR].count);
}

AXF_INLINE void pick_by_both(picking *p, int64_t line, int64_t from, int64_t to, bool keeping) {
    const axf_sparse *stored = p->selection->stored;
    for (int64_t at = from; at < to; at++) {
        int64_t major =
            stored->format == AXF_COO ? axf_load_index(&p->indexes[AXF_MAJOR], at) : line;
        int64_t minor = axf_load_index(&p->indexes[AXF_MINOR], at);
        if (!axf_is_below(major, p->extents[AXF_MAJOR]) ||
            !axf_is_below(minor, p->extents[AXF_MINOR]) ||
            (stored->mirror != AXF_NO_MIRROR && !suits_mirror(p, at, major, minor))) {
            note_fault(p, at, line);
            break;
        }
        offer(p, major, minor, at, keeping);
        if (p->selection->unfolds && major != minor) {
            /* NOLINTNEXTLINE(readability-suspicious-call-argument) */
            offer(p, minor, major, ~at, keeping);
        }
    }
}

AXF_INLINE int64_t pick_lines(const axf_selection *selection, const axf_line_run *run,
                              const axf_piece *piece, axf_picker *picker, bool keeping) {
    const axf_sparse *stored = selection->stored;
    picking p = {.selection = selection, .picker = picker, .begin = piece->begin};
    for (int i = AXF_MAJOR; i <= AXF_MINOR; i++) {
        p.of[i] = sieve_of(selection->of[i]);
        p.extents[i] = stored->shape[i != (stored->format == AXF_CSC)];
        p.indexes[i] = (axf_indexes){
            picker->stored[i], axf_kernel_type(stored->members[i].form.dtype), stored->base, 1, 0};
    }
    for (int64_t k = piece->first; k < piece->first + piece->lines; k++) {
        if (keeping && (k > piece->first || !piece->continued)) {
            run->pointers[k] = p.kept;
        }
        int64_t from = axf_max(run->begins[k], piece->begin) - piece->begin;
        int64_t to = axf_min(run->ends[k], piece->end) - piece->begin;
        if (stored->format == AXF_COO || stored->mirror != AXF_NO_MIRROR) {
            pick_by_both(&p, run->first + k * run->step, from, to, keeping);
        } else if (p.indexes[AXF_MINOR].type == AXF_I32) {
            pick_by_minor(&p, from, to, AXF_I32, keeping);
        } else {
            pick_by_minor(&p, from, to, p.indexes[AXF_MINOR].type, keeping);
        }
    }
    return p.kept;
}

AXF_INLINE void fetch_values(const axf_picker *picker, int64_t count, int64_t size) {
    const char *from = picker->stored[AXF_DATA];
    char *to = picker->kept[AXF_DATA];
    const int64_t *origins = picker->origins;
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * size, from + axf_max(origins[i], ~origins[i]) * size, (size_t)size);
    }
}

/* By the sign bit alone, so that a NaN keeps its payload. */
static void conjugate_images(const axf_picker *picker, int64_t count, int64_t size) {
    for (int64_t i = 0; i < count; i++) {
        uint64_t image = picker->origins[i] < 0;
        if (size == 8) {
            ((uint32_t *)picker->kept[AXF_DATA])[2 * i + 1] ^= (uint32_t)image << 31;
        } else {
            ((uint64_t *)picker->kept[AXF_DATA])[2 * i + 1] ^= image << 63;
        }
    }
}

int64_t axf_count_piece(const axf_selection *selection, const axf_line_run *run,
                        const axf_piece *piece, axf_picker *picker) {
    return pick_lines(selection, run, piece, picker, false);
}

int64_t axf_pick_indices(const axf_selection *selection, const axf_line_run *run,
                         const axf_piece *piece, axf_picker *picker) {
    return pick_lines(selection, run, piece, picker, true);
}

void axf_pick_values(const axf_selection *selection, const axf_picker *picker, int64_t count) {
    int64_t size = axf_item_size(selection->stored->members[AXF_DATA].form.dtype);
    if (size == 4) {
        fetch_values(picker, count, 4);
    } else if (size == 8) {
        fetch_values(picker, count, 8);
    } else {
        fetch_values(picker, count, size);
    }
    if (selection->unfolds && selection->stored->mirror == AXF_HERMITIAN) {
        conjugate_images(picker, count, size);
    }
}
