/* Most matrices are sound and sorted, and then only the ends of each line need a close look. Ranges
 * of any others are left to the common kernel. */
#include "backends/common/inspect.h"
#include "backends/cpu/vector.h"

bool FOR_PATH(cpu_inspect)(const axf_inspect_job *job, int64_t begin, int64_t end);

AXF_INLINE bool is_in_order(const axf_inspect_job *job, axf_type type, axf_strip strip) {
    const axf_entries *entries = &job->entries;
    const int64_t *pointers = entries->lines.pointers;
    axf_indexes indexes = entries->minor;
    indexes.type = type;
    int64_t past = AXF_NONE_FOUND;
    int64_t before = AXF_NONE_FOUND;
    for (int64_t entry = strip.first, line = -1; entry < strip.stop;) {
        line = axf_next_line(&entries->lines, line, entry);
        int64_t count = axf_min(pointers[line + 1], strip.stop) - entry;
        axf_spot first = {line, entries->padded ? entry - pointers[line] : entry};
        int64_t lowest = axf_index_at(&indexes, first);
        bool rising = entry == pointers[line] ||
                      axf_index_at(&indexes, (axf_spot){line, first.at - 1}) < lowest;
        int64_t highest = lowest;
        for (int64_t k = 1; k < count; k++) {
            int64_t next = axf_index_at(&indexes, (axf_spot){line, first.at + k});
            rising &= next > highest;
            highest = next;
        }
        if (!rising || lowest < 0 || highest >= entries->minors) {
            return false;
        }
        if (job->triangle) {
            axf_spot diagonal = {line, first.at + (lowest == line ? 0 : count - 1)};
            if ((lowest < line && highest > line) ||
                (job->real_diagonal && (lowest == line || highest == line) &&
                 !axf_is_real(entries, diagonal))) {
                return false;
            }
            past = axf_first_if(past, highest > line, entry + (lowest == line));
            before = axf_first_if(before, lowest < line, entry);
        }
        entry += count;
    }
    axf_note_first(job->tallies + AXF_PAST_DIAGONAL, past);
    axf_note_first(job->tallies + AXF_BEFORE_DIAGONAL, before);
    return true;
}

bool FOR_PATH(cpu_inspect)(const axf_inspect_job *job, int64_t begin, int64_t end) {
    const axf_inspect_job own = *job;
    axf_type type = own.entries.minor.type;
    axf_strip strip = axf_strip_of(begin, end, own.entries.count);
    return own.entries.lines.pointers && !own.entries.major.data &&
           (type == AXF_I32 ? is_in_order(&own, AXF_I32, strip) : is_in_order(&own, type, strip));
}
