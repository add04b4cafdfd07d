/* The cpu backend's walk for sums of sparse entries. A batch's indices are checked and its values
 * widened to doubles in loops that vectorise; then they are added by lines or scattered. A batch
 * with a bad entry or a very large term is left to the common kernel. */
#include "backends/common/sparse_sum.h"
#include "backends/cpu/vector.h"

enum { BATCH_BITS = 9, BATCH = 1 << BATCH_BITS };

/* What a batch of doubles holds. */
typedef enum kind {
    EXACT,  /* terms of which every sum is a double */
    ROUGH,  /* any terms */
    COUNTS, /* 1 for each skipped term */
    REFUSED
} kind;

/* A sum that other items add to as well, and that is therefore shared only once. */
typedef struct edge {
    int64_t number;
    axf_enclosure e;
} edge;

typedef struct walk {
    const axf_sparse_sum_job *job;
    const axf_entries *entries;
    double *enclosures;
    int64_t sums;
    int64_t begin; /* the item's entries, and then the batch's, numbered in the tile */
    int64_t end;
    int64_t first;
    int64_t count;
    int64_t line; /* of the batch's first entry */
    edge edges[2][2];
    uintptr_t ahead[2]; /* the next batch's minor indices and values, and their steps in bytes */
    uintptr_t steps[2];

    _Alignas(64) int64_t majors[BATCH];
    int64_t minors[BATCH];
    double terms[2][BATCH]; /* by part */
    double extra[BATCH];    /* the upper halves of large integers, or what is skipped */
    int64_t numbers[BATCH];
    double found[BATCH];
    double lost[BATCH];
} walk;

/* ---- Loading a batch ------------------------------------------------------------------------- */

/* Returns whether all are in range. taken may be NULL. */
static bool take_indexes(const walk *w, const axf_indexes *stored, int64_t extent,
                         int64_t *restrict taken) {
    int64_t count = w->count;
    int64_t base = stored->base;
    if (stored->stride == 1 && (stored->type == AXF_I32 || stored->type == AXF_U32) &&
        extent < INT32_MAX) {
        const uint32_t *from = (const uint32_t *)stored->data + w->first;
        uint32_t most = 0;
        for (int64_t i = 0; i < count; i++) {
            uint32_t index = from[i] - (uint32_t)base;
            most = index > most ? index : most;
            if (taken) {
                taken[i] = index;
            }
        }
        return most < extent;
    }
    bool plain = stored->stride == 1 && (stored->type == AXF_I64 || stored->type == AXF_U64);
    uint64_t signs = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t index = plain ? ((const uint64_t *)stored->data)[w->first + i] - (uint64_t)base
                               : (uint64_t)axf_load_index(stored, (w->first + i) * stored->stride);
        signs |= index | ((uint64_t)extent - 1 - index);
        if (taken) {
            taken[i] = (int64_t)index;
        }
    }
    return signs >> 63 == 0;
}

static bool check_triangle(walk *w) {
    const axf_entry_tile *tile = &w->job->tile;
    const axf_lines *lines = &w->entries->lines;
    bool good = true;
    for (int64_t i = 0, line = w->line; i < w->count; i++) {
        if (lines->pointers) {
            line = axf_seek_line(lines, line, tile->first_entry + w->first + i);
            w->majors[i] = tile->first_line + line;
        }
        good &= axf_suits_mirror(w->job, w->first + i, w->majors[i], w->minors[i]);
    }
    return good;
}

static bool take_places(walk *w) {
    const axf_entries *entries = w->entries;
    axf_grouping grouping = w->job->grouping;
    bool mirrored = w->job->mirror != AXF_NO_MIRROR;
    return take_indexes(w, &entries->minor, entries->minors,
                        mirrored || grouping == AXF_BY_MINOR ? w->minors : NULL) &&
           (!entries->major.data ||
            take_indexes(w, &entries->major, entries->majors,
                         mirrored || grouping == AXF_BY_MAJOR ? w->majors : NULL)) &&
           (!mirrored || check_triangle(w));
}

/* These return REFUSED for what take_carefully must look at. */
AXF_INLINE kind widen_floats(axf_type type, const void *from, int64_t stride, int64_t count,
                             double *restrict terms) {
    if (type == AXF_F64) {
        uint64_t signs = 0;
        for (int64_t i = 0; i < count; i++) {
            terms[i] = ((const double *)from)[i * stride];
            signs |= axf_double_bits(AXF_LARGE_TERM) - 1 - axf_double_bits(fabs(terms[i]));
        }
        return signs >> 63 ? REFUSED : ROUGH;
    }
    uint32_t most = 0;
    uint32_t least = UINT32_MAX;
    for (int64_t i = 0; i < count; i++) {
        float x = axf_load_narrow(type, from, i * stride);
        uint32_t size = axf_float_bits(x) << 1;
        most = size > most ? size : most;
        least = size - 1 < least ? size - 1 : least;
        terms[i] = x;
    }
    int range = (int)(most >> 24) - (int)(least >> 24);
    return most >> 24 == 0xff                                  ? REFUSED
           : range + FLT_MANT_DIG + BATCH_BITS <= DBL_MANT_DIG ? EXACT
                                                               : ROUGH;
}

AXF_INLINE kind widen_integers(axf_type type, const void *from, int64_t stride, int64_t count,
                               double *restrict terms) {
    const uint64_t limit = (uint64_t)1 << (DBL_MANT_DIG - BATCH_BITS - 1);
    uint64_t reach = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t x = axf_load_integer(type, from, i * stride);
        if (axf_size(type) < 4 || type == AXF_I32) {
            terms[i] = (int32_t)x;
            continue;
        }
        /* Before AVX-512 no instruction converts these. */
        uint64_t bits = axf_double_bits(0x1.8p52) + (uint64_t)x;
        memcpy(&terms[i], &bits, sizeof bits);
        terms[i] -= 0x1.8p52;
        reach |= (uint64_t)x + (type == AXF_I64 ? limit : 0);
    }
    return reach < 2 * limit ? EXACT : REFUSED;
}

AXF_INLINE kind widen(axf_type type, const void *from, int64_t stride, int64_t count,
                      double *terms) {
    return axf_is_float(type) ? widen_floats(type, from, stride, count, terms)
                              : widen_integers(type, from, stride, count, terms);
}

static kind take_terms(walk *w, int part) {
    const axf_entries *entries = w->entries;
    int64_t stride = entries->value_stride * entries->parts;
    const void *from = axf_element(entries->type, entries->values, w->first * stride + part);
    switch (entries->type) {
#define CASE(type)                                                                                 \
    case type:                                                                                     \
        return stride == 1 ? widen(type, from, 1, w->count, w->terms[part])                        \
                           : widen(type, from, stride, w->count, w->terms[part]);
        AXF_EACH_TYPE(CASE)
    }
    return REFUSED;
}

/* For large integers and for what is not finite. Fills `extra` too. */
static bool take_carefully(walk *w) {
    bool floating = axf_is_float(w->entries->type);
    bool small = true;
    for (int part = 0; part < w->entries->parts; part++) {
        for (int64_t i = 0; i < w->count; i++) {
            axf_enclosure term = axf_entry_term(w->job, w->first + i, part);
            small &= fabs(term.sum) < AXF_LARGE_TERM || !axf_finite(term.sum);
            w->terms[part][i] = term.sum;
            w->extra[i] = floating ? term.skipped : term.rest;
        }
    }
    return small;
}

/* ---- Adding it ------------------------------------------------------------------------------- */

/* Asks for entry i of the next batch. Spread over the adds, this keeps the memory busy. */
AXF_INLINE void fetch_ahead(const walk *w, int64_t i) {
    for (int k = 0; k < 2; k++) {
        __builtin_prefetch((const void *)(w->ahead[k] + (uintptr_t)i * w->steps[k]));
    }
}

AXF_INLINE axf_enclosure sum_of_run(const walk *w, kind what, const double *terms, int64_t i,
                                    int64_t count) {
    axf_enclosure e = {0.0, 0.0, 0.0, 0.0};
    fetch_ahead(w, i);
    if (count - i >= 4 * STEP) {
        reals sum[UNROLL] = {0};
        reals rest[UNROLL] = {0};
        reals slack = {0};
        for (; i + STEP <= count; i += STEP) {
            fetch_ahead(w, i);
#pragma GCC unroll 2
            for (int u = 0; u < UNROLL; u++) {
                reals x = load_reals(terms + i + u * WIDTH);
                if (what == ROUGH) {
                    AXF_CASCADE(reals, magnitude, sum[u], rest[u], slack, x);
                } else {
                    sum[u] += x;
                }
            }
        }
        if (what == ROUGH) {
            reals lost;
            AXF_TWO_SUM(reals, rest[0], rest[1], lost);
            AXF_CASCADE(reals, magnitude, sum[0], rest[0], slack, sum[1]);
            slack += magnitude(lost);
        } else {
            sum[0] += sum[1];
        }
        for (int lane = 0; lane < WIDTH; lane++) {
            if (what == ROUGH) {
                e = axf_merge(e, (axf_enclosure){sum[0][lane], rest[0][lane], slack[lane], 0.0});
            } else {
                e.sum += sum[0][lane];
            }
        }
    }
    for (; i < count; i++) {
        if (what == ROUGH) {
            AXF_CASCADE(double, fabs, e.sum, e.rest, e.slack, terms[i]);
        } else {
            e.sum += terms[i];
        }
    }
    return what == COUNTS ? (axf_enclosure){0.0, 0.0, 0.0, e.sum} : e;
}

static void keep_edge(edge *kept, int64_t number, axf_enclosure e) {
    kept->number = number;
    kept->e = axf_merge(kept->e, e);
}

/* fresh says that nothing has yet been added for the lines within the batch. */
AXF_INLINE void add_lines(walk *w, kind what, const double *terms, int part, bool fresh) {
    const axf_sparse_sum_job *job = w->job;
    const int64_t *pointers = w->entries->lines.pointers;
    int64_t parts = w->entries->parts;
    int64_t origin = job->tile.first_entry + w->first;
    int64_t shift = job->tile.first_line - job->first_output;
    for (int64_t line = w->line; pointers[line] - origin < w->count; line++) {
        int64_t from = pointers[line] - origin;
        int64_t to = pointers[line + 1] - origin;
        if (!axf_is_below(line + shift, job->outputs)) {
            continue;
        }
        int64_t number = (line + shift) * parts + part;
        axf_enclosure e = sum_of_run(w, what, terms, axf_max(from, 0), axf_min(to, w->count));
        if (fresh && from >= 0 && to <= w->count) {
            axf_put_enclosure(w->enclosures, w->sums, number, e);
        } else if (w->first + from < w->begin || w->first + to > w->end) {
            keep_edge(&w->edges[part][w->first + from >= w->begin], number, e);
        } else {
            axf_share_enclosure(w->enclosures, w->sums, number, true, e);
        }
    }
}

/* Returns what was there before. */
AXF_INLINE double add_to(double *sum, double x) {
    double before = *sum;
    *sum = before + x;
    return before;
}

/* Adds terms to one field of their sums, and replaces them with what each rounding lost, for which
 * it keeps what each add found. Returns whether anything was lost. */
static bool scatter_to_field(walk *w, double *field, const int64_t *numbers, const double *terms) {
    int64_t count = w->count;
    double *restrict found = w->found;
    int64_t done = 0;
    for (; done + 8 <= count; done += 8) {
        fetch_ahead(w, done);
#pragma GCC unroll 8
        for (int64_t i = done; i < done + 8; i++) {
            found[i] = add_to(field + numbers[i], terms[i]);
        }
    }
    for (; done < count; done++) {
        found[done] = add_to(field + numbers[done], terms[done]);
    }
    uint64_t any = 0;
    double *lost = w->lost;
    for (int64_t i = 0; i < count; i++) {
        double sum = found[i];
        AXF_TWO_SUM(double, sum, terms[i], lost[i]);
        any |= axf_double_bits(lost[i]);
    }
    return any != 0;
}

static void scatter(walk *w, kind what, const int64_t *indexes, const double *terms, int part) {
    const axf_sparse_sum_job *job = w->job;
    int64_t extent = indexes == w->majors ? w->entries->majors : w->entries->minors;
    if (w->entries->parts > 1 || job->outputs < extent) {
        /* The entries of other panels add zero to the first sum. */
        for (int64_t i = 0; i < w->count; i++) {
            bool inside = axf_is_below(indexes[i] - job->first_output, job->outputs);
            w->numbers[i] =
                inside ? (indexes[i] - job->first_output) * w->entries->parts + part : 0;
            w->lost[i] = inside ? terms[i] : 0.0;
        }
        indexes = w->numbers;
        terms = w->lost;
    }
    double *sums = w->enclosures;
    if (what == COUNTS) {
        (void)scatter_to_field(w, sums + 3 * w->sums, indexes, terms);
    } else if (scatter_to_field(w, sums, indexes, terms) &&
               scatter_to_field(w, sums + w->sums, indexes, w->lost)) {
        for (int64_t i = 0; i < w->count; i++) {
            if (w->lost[i] != 0.0) {
                sums[2 * w->sums + indexes[i]] += fabs(w->lost[i]);
            }
        }
    }
}

static void add_terms(walk *w, kind what, const double *terms, int part, bool reflected,
                      bool fresh) {
    axf_grouping grouping = axf_grouping_of(w->job, reflected);
    const int64_t *indexes = grouping == AXF_BY_MAJOR ? w->majors : w->minors;
    if (grouping == AXF_ALL_TOGETHER) {
        keep_edge(&w->edges[part][0], part, sum_of_run(w, what, terms, 0, w->count));
    } else if (grouping == AXF_BY_MAJOR && w->entries->lines.pointers) {
        what == EXACT   ? add_lines(w, EXACT, terms, part, fresh)
        : what == ROUGH ? add_lines(w, ROUGH, terms, part, fresh)
                        : add_lines(w, COUNTS, terms, part, false);
    } else {
        scatter(w, what, indexes, terms, part);
    }
}

static void reflect(const walk *w, double *terms, double sign) {
    for (int64_t i = 0; i < w->count; i++) {
        terms[i] = w->majors[i] == w->minors[i] ? 0.0 : sign * terms[i];
    }
}

static bool add_batch(walk *w) {
    const axf_sparse_sum_job *job = w->job;
    int parts = w->entries->parts;
    bool mirrored = job->mirror != AXF_NO_MIRROR;
    kind kinds[2] = {take_terms(w, 0), parts == 2 ? take_terms(w, 1) : EXACT};
    bool careful = kinds[0] == REFUSED || kinds[1] == REFUSED;
    if (!take_places(w) || (careful && !take_carefully(w))) {
        return false;
    }
    kind extra = axf_is_float(w->entries->type) ? COUNTS : ROUGH;
    for (int reflected = 0; reflected <= mirrored; reflected++) {
        for (int part = 0; part < parts; part++) {
            if (reflected) {
                reflect(w, w->terms[part], part && job->mirror == AXF_HERMITIAN ? -1.0 : 1.0);
            }
            add_terms(w, careful ? ROUGH : kinds[part], w->terms[part], part, reflected, !mirrored);
            if (careful && (extra == ROUGH || job->skip_nan)) {
                if (reflected) {
                    reflect(w, w->extra, 1.0);
                }
                add_terms(w, extra, w->extra, part, reflected, false);
            }
        }
    }
    return true;
}

__attribute__((noinline)) static void add_by_common_kernel(const walk *w, int64_t replica) {
    axf_add_entries(w->job, replica, w->first, w->first + w->count);
}

static void walk_item(const axf_sparse_sum_job *job, int64_t item) {
    const axf_entries *entries = &job->tile.entries;
    int64_t replica = item % job->replicas;
    walk w;
    memset(&w, 0, offsetof(walk, majors));
    w.job = job;
    w.entries = entries;
    w.sums = job->outputs * entries->parts;
    w.enclosures = job->enclosures + replica * w.sums * AXF_ENCLOSURE_FIELDS;
    w.begin = item * job->span;
    w.end = axf_min(w.begin + job->span, entries->count);
    w.steps[0] = (uintptr_t)(entries->minor.stride * axf_size(entries->minor.type));
    w.steps[1] = (uintptr_t)(entries->value_stride * entries->parts * axf_size(entries->type));
    for (w.first = w.begin; w.first < w.end; w.first += BATCH) {
        w.count = axf_min(BATCH, w.end - w.first);
        w.ahead[0] = (uintptr_t)entries->minor.data + (uintptr_t)(w.first + BATCH) * w.steps[0];
        w.ahead[1] = (uintptr_t)entries->values + (uintptr_t)(w.first + BATCH) * w.steps[1];
        if (entries->lines.pointers) {
            w.line = axf_seek_line(&entries->lines, w.line, job->tile.first_entry + w.first);
        }
        if (!add_batch(&w)) {
            add_by_common_kernel(&w, replica);
        }
    }
    for (int i = 0; i < 4; i++) {
        const edge *kept = &w.edges[i / 2][i % 2];
        axf_share_enclosure(w.enclosures, w.sums, kept->number, job->alone, kept->e);
    }
}

bool FOR_PATH(cpu_sparse_sum)(const axf_sparse_sum_job *job, int64_t begin, int64_t end) {
    const axf_entries *entries = &job->tile.entries;
    bool by_lines =
        job->grouping == AXF_BY_MAJOR && entries->lines.pointers && job->mirror == AXF_NO_MIRROR;
    if (job->words || job->lane_bits || !(job->alone || by_lines)) {
        return false;
    }
    for (int64_t item = begin; item < end; item++) {
        walk_item(job, item);
    }
    return true;
}
