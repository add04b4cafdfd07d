#include "backends/cpu/walk.h"

#include "backends/cpu/lanes.h"

enum {
    /* From here on, folding the lanes costs less than gathering them would. */
    LONG_ROW = 96,
    /* Narrower columns than this leave vectors part empty, and share their lanes. */
    WIDE = 64,
    /* Rows this many times over pay for giving each of their elements a lane. */
    MANY_ROWS = 32,
    /* With few terms, a strip should stay in the first-level cache from its adds to its stores. */

    SHORT_STRIP = 512
};

/* The smallest fold whose lanes make whole steps. */
static int64_t whole_steps(int64_t period, int step) {
    int64_t fold = 1;
    while (fold * period % step != 0) {
        fold *= 2;
    }
    return fold;
}

static void choose_fold(const axf_terms *terms, int step, cpu_walk *walk) {
    int64_t width = terms->kept.extent[0];
    int64_t across = terms->kept.stride[0];
    int64_t length = terms->reduced.extent[0];
    int64_t along = terms->reduced.stride[0];
    bool interleaved = width > 1 && width < WIDE && along == width * across;

    /* Narrow columns would make strips too short to pay for their ends. */
    walk->period = width < WIDE && terms->kept.rank > 1 ? width : 1;
    walk->fold = 1;
    walk->lane_stride = across;
    if (!interleaved && !axf_runs_along_terms(terms)) {
        return;
    }
    int64_t period = interleaved ? width : 1;
    int64_t run = length * period;
    int64_t steps = whole_steps(period, step);
    if (run <= CPU_LANES / 4 && terms->terms / length >= MANY_ROWS) {
        walk->fold = length;
    } else if (length >= steps && (run >= LONG_ROW || (width < step && length >= 4 * steps))) {
        walk->fold = steps;
    } else if (width < step && terms->terms / length >= 4) {
        walk->fold = axf_min(length, steps);
    }
    if (walk->fold > 1) {
        walk->period = period;
        walk->lane_stride = interleaved ? across : along;
    }
}

void cpu_lay_walk(const cpu_walk *walk, const axf_terms *terms, axf_dims *groups, axf_dims *rows) {
    *groups = terms->kept;
    if (walk->period > 1) {
        axf_drop_first_axis(groups);
    }
    *rows = terms->reduced;
    if (walk->fold == rows->extent[0]) {
        axf_drop_first_axis(rows);
    } else {
        rows->extent[0] /= walk->fold;
        rows->stride[0] *= walk->fold;
    }
}

void cpu_plan_walk(const axf_terms *terms, int step, cpu_walk *walk) {
    cpu_plan_wide_walk(terms, step, 1, walk);
}

void cpu_plan_wide_walk(const axf_terms *terms, int step, int parts, cpu_walk *walk) {
    step /= parts;
    choose_fold(terms, step, walk);
    cpu_lay_walk(walk, terms, &walk->groups, &walk->rows);

    int64_t lanes = walk->fold * walk->period;
    int64_t room = terms->terms / walk->fold <= CPU_FEW_TERMS ? SHORT_STRIP : CPU_LANES;
    walk->joined = walk->groups.stride[0] == lanes * walk->lane_stride;
    walk->strip = axf_max(1, room / parts / lanes);

    int64_t length = terms->reduced.extent[0];
    walk->tail = length % walk->fold * walk->period;
    walk->row_count = terms->terms / length * (length / walk->fold);
    if (walk->fold > 1 && walk->fold < length) {
        /* Each group streams alone, so a strip only has to be worth a task. */
        int64_t bytes = terms->terms * walk->period * axf_size(terms->type);
        walk->joined = false;
        walk->strip = axf_clamp((256 << 10) / bytes, 1, axf_min(walk->strip, 64));
    }

    /* Even strips, in whole steps where lanes are outputs. */
    int64_t across = walk->groups.extent[0];
    walk->strip = axf_pieces(across, axf_pieces(across, walk->strip));
    if (lanes == 1) {
        walk->strip = axf_pieces(walk->strip, step) * step;
    }
    walk->strips_across = axf_pieces(across, walk->strip);
    walk->strips = terms->outputs / walk->period / across * walk->strips_across;
}
