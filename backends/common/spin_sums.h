/* What a recurrence's kernel is given, so that plugin/spin_sums.h can sum its terms over the spins.
 *
 * A recurrence takes `turns` turns, numbered in the order that it takes them, and at each gives
 * `sums` real terms for every spin. Term k of turn n belongs to output n * sums + k. A launch takes
 * some spins through some turns; the kernel keeps their state in memory from one launch to the
 * next, and must give the same terms whenever it is asked again.
 *
 * The common kernel has a spin for an item, and hands each term to axf_put_spin_term. A backend's
 * own walk has a group of spins for an item, and sums as it goes: see cpu/spin_sums.h and
 * cuda/spin_sums.cuh. */
#ifndef AXF_COMMON_SPIN_SUMS_H
#define AXF_COMMON_SPIN_SUMS_H

#include "backends/common/enclosure.h"

enum {
    /* The most spins in a group on the cpu backend. */
    AXF_CPU_SPIN_GROUP = 512,
    /* The threads that share a group on the cuda backend. */
    AXF_CUDA_SPIN_THREADS = 128
};

/* A part of the recurrence's job, which the plugin fills in for each launch. */
typedef struct axf_spin_pass {
    int64_t spins;  /* in this launch, and numbered from 0 here */
    int64_t origin; /* the number of its spin 0 among all spins */
    int64_t group;  /* spins in an item of an own walk; 0 for the common kernel */

    /* Plane p of spin j is inputs[p * input_pitch + j]. */
    const double *inputs;
    int64_t input_pitch;
    /* Word w of spin j is state[w * pitch + j]. The kernel starts afresh if first is 0, and else
     * from what it left here; it need leave nothing if stop is turns. */
    double *state;
    int64_t pitch;

    int64_t first; /* the turns of this launch are [first, stop) */
    int64_t stop;
    int64_t turns;
    int64_t sums;

    /* Where the terms go, which only the functions that take them need know. Either each group
     * writes an array of enclosures, one for each output of the launch; */
    double *enclosures;
    /* or the terms are kept, `pitch` to a row. Output o has row rows[o] - first_row, or none if
     * rows[o + 1] is the same. Without rows, it has row o - first_row. */
    double *terms;
    const int64_t *rows;
    int64_t first_row;
} axf_spin_pass;

AXF_INLINE int64_t axf_spin_outputs(const axf_spin_pass *pass) {
    return (pass->stop - pass->first) * pass->sums;
}

/* Where an output's terms are kept, or NULL if they are not wanted. */
AXF_INLINE double *axf_spin_row(const axf_spin_pass *pass, int64_t output) {
    int64_t row = pass->rows ? pass->rows[output] : output;
    int64_t next = pass->rows ? pass->rows[output + 1] : output + 1;
    return next > row ? pass->terms + (row - pass->first_row) * pass->pitch : NULL;
}

AXF_INLINE void axf_put_spin_term(const axf_spin_pass *pass, int64_t turn, int64_t k, int64_t spin,
                                  double term) {
    double *row = axf_spin_row(pass, turn * pass->sums + k);
    if (row) {
        row[spin] = term;
    }
}

/* `output` counts from the launch's first. */
AXF_INLINE void axf_put_spin_enclosure(const axf_spin_pass *pass, int64_t group, int64_t output,
                                       axf_enclosure e) {
    int64_t outputs = axf_spin_outputs(pass);
    axf_put_enclosure(pass->enclosures + group * AXF_ENCLOSURE_FIELDS * outputs, outputs, output,
                      e);
}

/* Merges a launch's enclosures into the running ones of all outputs, of which there are a few
 * arrays so that a GPU has enough to do. An item is an output of the launch and such an array. */
typedef struct axf_fold_spins_job {
    const double *enclosures;
    int64_t groups;
    int64_t outputs;
    double *totals;
    int64_t folds;
    int64_t all_outputs;
    int64_t first_output;
} axf_fold_spins_job;

AXF_INLINE void axf_fold_spins(const axf_fold_spins_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        int64_t fold = item / job->outputs;
        int64_t output = item - fold * job->outputs;
        double *totals = job->totals + fold * AXF_ENCLOSURE_FIELDS * job->all_outputs;
        axf_enclosure e = axf_get_enclosure(totals, job->all_outputs, job->first_output + output);
        for (int64_t group = fold; group < job->groups; group += job->folds) {
            const double *fields = job->enclosures + group * AXF_ENCLOSURE_FIELDS * job->outputs;
            e = axf_merge(e, axf_get_enclosure(fields, job->outputs, output));
        }
        axf_put_enclosure(totals, job->all_outputs, job->first_output + output, e);
    }
}

#endif
