/* The walks of common/sift.h, pieces.h and scatter.h, for each kind of cell and instruction set. */
#include "backends/common/sift.h"
#include "backends/common/pieces.h"
#include "backends/common/scatter.h"
#include "backends/cpu/vector.h"

enum {
    /* Lines that are marked side by side: long reads, and words that stay in the cache. */
    MARK_STRIP = 1024,
    /* With fewer lines than this, each is walked on its own. */
    FEW_LINES = 16,
    /* The bytes of each of a word's 32 runs that are copied aside before their entries are picked.
     * In the matrix the runs may all fall into one set of the cache, and the odd pitch parts them.
     */
    FILL_STRIP = 2048,
    FILL_PITCH = FILL_STRIP + 64,
    /* With fewer entries than one in this many elements, most of the memory is best left unread. */
    SCARCE = 32,
    AHEAD = 2, /* segments */
    LISTED_AT_ONCE = 4
};

AXF_INLINE const char *cell_at(axf_cell cell, const void *data, int64_t at) {
    return (const char *)data + at * cell.size * cell.parts;
}

/* A byte for each element, 1 if it is kept. */
AXF_INLINE void flag(const axf_sift_job *job, axf_cell cell, int64_t at, int64_t stride,
                     int64_t count, uint8_t *restrict flags, int64_t pitch) {
    const char *restrict data = cell_at(cell, job->data, at);
    if (stride == 1 && pitch == 1) {
        for (int64_t i = 0; i < count; i++) {
            flags[i] = (uint8_t)axf_mark(&job->sieve, cell, data, i);
        }
        return;
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        flags[i * pitch] = (uint8_t)axf_mark(&job->sieve, cell, data, i * stride);
    }
}

/* Packs flags into words that lie `pitch` apart, and counts them. */
AXF_INLINE int64_t pack(uint8_t *flags, int64_t count, int64_t words, uint32_t *mask,
                        int64_t pitch) {
    memset(flags + count, 0, (size_t)(words * AXF_MARKS - count));
    int64_t kept = 0;
    for (int64_t w = 0; w < words; w++, flags += AXF_MARKS) {
        uint32_t word = 0;
#ifdef X86
        word = (uint32_t)_mm256_movemask_epi8(
            _mm256_slli_epi16(_mm256_loadu_si256((const void *)flags), 7));
#else
        for (int k = 0; k < AXF_MARKS; k++) {
            word |= (uint32_t)flags[k] << k;
        }
#endif
        mask[w * pitch] = word;
        kept += axf_count_bits(word);
    }
    return kept;
}

AXF_INLINE void mark_along(const axf_sift_job *job, axf_cell cell, int64_t begin, int64_t end) {
    const int64_t words = AXF_ALONG_SPAN / AXF_MARKS;
    int64_t minors = job->minors;
    int64_t line_stride = job->line_dims.stride[0];
    int64_t stride = job->minor_dims.stride[0];
    uint8_t flags[AXF_ALONG_SPAN];
    for (int64_t item = begin; item < end; item++) {
        int64_t first = item * AXF_ALONG_SPAN;
        int64_t count = axf_min(AXF_ALONG_SPAN, job->lines * minors - first);
        int64_t line = first / minors;
        int64_t minor = first - line * minors;
        /* Short lines are taken a minor at a time, and others in turn. */
        bool short_lines = minors < AXF_MARKS;
        for (int64_t i = 0; i < (short_lines ? axf_min(minors, count) : count);) {
            int64_t at = axf_plain_offset(job, line, minor);
            int64_t run = short_lines ? 1 : axf_min(minors - minor, count - i);
            flag(job, cell, at, short_lines ? line_stride : stride,
                 short_lines ? axf_pieces(count - i, minors) : run, flags + i,
                 short_lines ? minors : 1);
            i += run;
            minor = minor + run == minors ? 0 : minor + run;
            line += minor == 0;
        }
        job->counts[item] = pack(flags, count, words, job->mask + item * words, 1);
    }
}

/* Lists the marks of up to 32 words by number. A loop over such a list has no branch to mispredict,
 * so its reads overlap. The list needs room for a few more. */
AXF_INLINE int list_marks(const uint32_t *mask, int64_t words, int64_t pitch, uint16_t *numbers) {
    int count = 0;
    for (int w = 0; w < words; w += 2) {
        uint64_t marks =
            mask[w * pitch] | (w + 1 < words ? (uint64_t)mask[(w + 1) * pitch] << 32 : 0);
        uint16_t *next = numbers + count;
        count += axf_count_bits(marks);
        do {
            for (int k = 0; k < LISTED_AT_ONCE; k++, marks &= marks - 1) {
                *next++ = (uint16_t)(w * AXF_MARKS + __builtin_ctzll(marks | 1ULL << 63));
            }
        } while (marks);
    }
    return count;
}

/* The entries at these numbers from a minor on, all in one line. */
AXF_INLINE void fill_line(const axf_sift_job *job, axf_cell cell, int64_t entry, int64_t line,
                          int64_t minor, const uint16_t *numbers, int count) {
    int64_t stride = job->minor_dims.stride[0];
    const char *run = cell_at(cell, job->data, axf_plain_offset(job, line, minor));
    for (int i = 0; i < count; i++) {
        axf_move_cell(cell, job->found.values, entry + i, run, numbers[i] * stride);
    }
    for (int i = 0; i < count; i++) {
        axf_store_place(&job->found, entry + i, line, minor + numbers[i]);
    }
}

/* The hardware cannot foresee reads that are so far apart. */
AXF_INLINE void fetch_ahead(const axf_sift_job *job, axf_cell cell, int64_t item,
                            uint16_t *numbers) {
    const int64_t words = AXF_ALONG_SPAN / AXF_MARKS;
    int count = list_marks(job->mask + item * words, words, 1, numbers);
    axf_segment segment = axf_segment_of(job, item);
    for (int i = 0; i < count; i++) {
        int64_t line;
        int64_t minor;
        axf_locate(&segment, numbers[i], &line, &minor);
        __builtin_prefetch(cell_at(cell, job->data, axf_plain_offset(job, line, minor)));
    }
}

AXF_INLINE void fill_along(const axf_sift_job *job, axf_cell cell, int64_t begin, int64_t end) {
    const int64_t words = AXF_ALONG_SPAN / AXF_MARKS;
    uint16_t numbers[AXF_ALONG_SPAN + LISTED_AT_ONCE];
    for (int64_t item = begin; item < end; item++) {
        int64_t ahead =
            item + AHEAD < end ? job->counts[item + AHEAD + 1] - job->counts[item + AHEAD] : 0;
        if (ahead > 0 && ahead * SCARCE < AXF_ALONG_SPAN) {
            fetch_ahead(job, cell, item + AHEAD, numbers);
        }
        int64_t entry = job->counts[item];
        if (job->counts[item + 1] == entry) {
            continue;
        }
        int count = list_marks(job->mask + item * words, words, 1, numbers);
        axf_segment segment = axf_segment_of(job, item);
        if (segment.head == AXF_ALONG_SPAN) {
            fill_line(job, cell, entry, segment.line, segment.minor, numbers, count);
            continue;
        }
        for (int i = 0; i < count; i++) {
            int64_t line;
            int64_t minor;
            axf_locate(&segment, numbers[i], &line, &minor);
            axf_store_place(&job->found, entry + i, line, minor);
            axf_move_cell(cell, job->found.values, entry + i, job->data,
                          axf_plain_offset(job, line, minor));
        }
    }
}

/* Neighbouring lines in one segment. */
typedef struct strip {
    int64_t segment;
    int64_t line;
    int64_t lines;
    int64_t first; /* its minors */
    int64_t stop;
} strip;

AXF_INLINE strip strip_at(const axf_sift_job *job, int64_t item, int64_t most) {
    int64_t segment = item / job->lines;
    int64_t line = item - segment * job->lines;
    return (strip){segment, line, axf_min(most, job->lines - line), segment * job->span,
                   axf_min((segment + 1) * job->span, job->minors)};
}

AXF_INLINE bool has_strips(const axf_sift_job *job) {
    return job->lines >= FEW_LINES && job->line_dims.stride[0] == 1;
}

AXF_INLINE void mark_strip(const axf_sift_job *job, axf_cell cell, strip s) {
    int64_t stride = job->minor_dims.stride[0];
    int32_t kept[MARK_STRIP];
    memset(kept, 0, (size_t)s.lines * sizeof *kept);
    for (int64_t first = s.first; first < s.stop; first += AXF_MARKS) {
        uint32_t *restrict words = job->mask + first / AXF_MARKS * job->lines + s.line;
        memset(words, 0, (size_t)s.lines * sizeof *words);
        int count = (int)axf_min(AXF_MARKS, s.stop - first);
        /* Four runs at once keep more reads in flight. Past the end, the last one comes again. */
        for (int k = 0; k < count; k += 4) {
            int bit[4];
            const char *run[4];
            for (int j = 0; j < 4; j++) {
                bit[j] = (int)axf_min(k + j, count - 1);
                run[j] = cell_at(cell, job->data, (first + bit[j]) * stride + s.line);
            }
            for (int64_t i = 0; i < s.lines; i++) {
                words[i] |= axf_mark(&job->sieve, cell, run[0], i) << bit[0] |
                            axf_mark(&job->sieve, cell, run[1], i) << bit[1] |
                            axf_mark(&job->sieve, cell, run[2], i) << bit[2] |
                            axf_mark(&job->sieve, cell, run[3], i) << bit[3];
            }
        }
        for (int64_t i = 0; i < s.lines; i++) {
            kept[i] += axf_count_bits(words[i]);
        }
    }
    for (int64_t i = 0; i < s.lines; i++) {
        job->counts[(s.line + i) * job->segments + s.segment] = kept[i];
    }
}

AXF_INLINE void mark_across(const axf_sift_job *job, axf_cell cell, int64_t begin, int64_t end) {
    int64_t stride = job->minor_dims.stride[0];
    while (begin < end) {
        strip s = strip_at(job, begin, has_strips(job) ? axf_min(end - begin, MARK_STRIP) : 1);
        begin += s.lines;
        if (has_strips(job)) {
            mark_strip(job, cell, s);
            continue;
        }
        uint8_t flags[AXF_ACROSS_SPAN];
        int64_t count = s.stop - s.first;
        flag(job, cell, axf_plain_offset(job, s.line, s.first), stride, count, flags, 1);
        job->counts[s.line * job->segments + s.segment] =
            pack(flags, count, axf_pieces(count, AXF_MARKS),
                 job->mask + s.first / AXF_MARKS * job->lines + s.line, job->lines);
    }
}

AXF_INLINE void fill_strip(const axf_sift_job *job, axf_cell cell, strip s) {
    int64_t bytes = (int64_t)cell.size * cell.parts;
    int64_t stride = job->minor_dims.stride[0];
    _Alignas(64) char aside[AXF_MARKS * FILL_PITCH];
    int64_t next[FILL_STRIP];
    int64_t kept = 0;
    for (int64_t i = 0; i < s.lines; i++) {
        const int64_t *counts = job->counts + (s.line + i) * job->segments + s.segment;
        next[i] = counts[0];
        kept += counts[1] - counts[0];
    }
    bool copying = kept * SCARCE >= s.lines * (s.stop - s.first);
    for (int64_t first = s.first; first < s.stop && kept; first += AXF_MARKS) {
        const uint32_t *words = job->mask + first / AXF_MARKS * job->lines + s.line;
        const char *runs = cell_at(cell, job->data, first * stride + s.line);
        for (int64_t k = 0; copying && k < axf_min(AXF_MARKS, s.stop - first); k++) {
            memcpy(aside + k * FILL_PITCH, cell_at(cell, runs, k * stride),
                   (size_t)(s.lines * bytes));
        }
        runs = copying ? aside : runs;
        int64_t pitch = copying ? FILL_PITCH / bytes : stride;
        for (int64_t i = 0; i < s.lines; i++) {
            int64_t entry = next[i];
            for (uint32_t word = words[i]; word; word &= word - 1) {
                int k = __builtin_ctz(word);
                axf_store_place(&job->found, entry, s.line + i, first + k);
                axf_move_cell(cell, job->found.values, entry++, runs, k * pitch + i);
            }
            next[i] = entry;
        }
    }
}

AXF_INLINE void fill_across(const axf_sift_job *job, axf_cell cell, int64_t begin, int64_t end) {
    int64_t most = has_strips(job) ? FILL_STRIP / cell.size / cell.parts : 1;
    while (begin < end) {
        strip s = strip_at(job, begin, axf_min(end - begin, most));
        begin += s.lines;
        if (has_strips(job)) {
            fill_strip(job, cell, s);
            continue;
        }
        uint16_t numbers[AXF_ACROSS_SPAN + LISTED_AT_ONCE];
        int count = list_marks(job->mask + s.first / AXF_MARKS * job->lines + s.line,
                               axf_pieces(s.stop - s.first, AXF_MARKS), job->lines, numbers);
        fill_line(job, cell, job->counts[s.line * job->segments + s.segment], s.line, s.first,
                  numbers, count);
    }
}

#define TRY_CELL(bytes, count, walk)                                                               \
    if (own.cell.size == (bytes) && own.cell.parts == (count)) {                                   \
        walk(&own, (axf_cell){bytes, count}, begin, end);                                          \
    }
/* A copy of the job cannot change under the kernel's stores, so its fields stay in registers. */
#define DEFINE_WALK(name, walk, condition)                                                         \
    bool FOR_PATH(cpu_##name)(const axf_##name##_job *job, int64_t begin, int64_t end) {           \
        const axf_##name##_job own = *job;                                                         \
        if (!(condition)) {                                                                        \
            return false;                                                                          \
        }                                                                                          \
        AXF_EACH_CELL(TRY_CELL, walk)                                                              \
        return true;                                                                               \
    }

DEFINE_WALK(mark_along, mark_along, axf_has_plain_strides(&own))
DEFINE_WALK(fill_along, fill_along, axf_has_plain_strides(&own))
DEFINE_WALK(mark_across, mark_across, axf_has_plain_strides(&own))
DEFINE_WALK(fill_across, fill_across, axf_has_plain_strides(&own))
DEFINE_WALK(place_piece, axf_place_piece_as, own.strand_dims.rank == 1)
DEFINE_WALK(scatter, axf_scatter_as, true)
