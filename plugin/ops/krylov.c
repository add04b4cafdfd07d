#include "plugin/ops/krylov.h"

axf_space axf_shape_space(axf_step *step, int64_t dimension, int parts, int64_t spanning) {
    int64_t length = dimension * parts;
    return (axf_space){.step = step,
                       .dimension = dimension,
                       .parts = parts,
                       .length = length,
                       .items =
                           axf_min(length, axf_pieces(length, AXF_KRYLOV_BLOCK) * AXF_KRYLOV_LANES),
                       .most_dots = (int)axf_clamp(spanning * parts, 1, AXF_KRYLOV_TERMS)};
}

static int64_t fold_count(const axf_space *space) {
    return axf_min(space->items, AXF_KRYLOV_FOLDS);
}

double axf_space_bytes(const axf_space *space) {
    return (double)(space->items + fold_count(space)) * space->most_dots * sizeof(double);
}

axfold_status axf_open_space(axf_space *space) {
    void *memory = NULL;
    AXF_TRY(axf_kernel_table(space->step, (size_t)axf_space_bytes(space), &memory));
    space->partials = memory;
    space->folds = space->partials + space->items * space->most_dots;
    AXF_TRY(axf_host_table(
        space->step, (size_t)(fold_count(space) * space->most_dots) * sizeof(double), &memory));
    space->fetched = memory;
    return AXFOLD_OK;
}

/* Finishes the sums whose partials a kernel has just left. */
static axfold_status collect(const axf_space *space, int count, double *sums) {
    int64_t folds = fold_count(space);
    const double *source = space->partials;
    if (folds < space->items) {
        axf_krylov_fold_job job = {space->partials, space->items, space->folds};
        AXF_TRY(axf_run_kernel(space->step, AXF_KERNEL_krylov_fold, &job, count * folds));
        source = space->folds;
    }
    AXF_TRY(axf_fetch(space->step, space->fetched, source, (size_t)(count * folds) * sizeof *sums));
    for (int s = 0; s < count; s++) {
        double *tree = space->fetched + s * folds;
        for (int64_t left = folds; left > 1; left -= left / 2) {
            for (int64_t i = 0; i < left / 2; i++) {
                tree[i] += tree[left - left / 2 + i];
            }
        }
        sums[s] = tree[0];
    }
    return AXFOLD_OK;
}

static axfold_status launch(const axf_space *space, axf_kernel kernel, double *target,
                            const axf_summand *terms, int count) {
    axf_krylov_dots_job job = {.target = target,
                               .length = space->length,
                               .count = count,
                               .partials = space->partials,
                               .items = space->items};
    memcpy(job.terms, terms, (size_t)count * sizeof *terms);
    return axf_run_kernel(space->step, kernel, &job, space->items);
}

axfold_status axf_dot(const axf_space *space, const double *a, double *b, double *dot) {
    AXF_TRY(launch(space, AXF_KERNEL_krylov_dots, b, &(axf_summand){.vector = a}, 1));
    return collect(space, 1, dot);
}

axfold_status axf_combine(const axf_space *space, double *target, const axf_summand *terms,
                          int count, double *norm) {
    AXF_TRY(launch(space, AXF_KERNEL_krylov_combine, target, terms, count));
    if (norm) {
        AXF_TRY(collect(space, 1, norm));
        *norm = sqrt(*norm);
    }
    return AXFOLD_OK;
}

axfold_status axf_end_mixture(axf_mixture *mixture, double *norm) {
    AXF_TRY(axf_combine(mixture->space, mixture->target, mixture->terms, mixture->count, norm));
    mixture->terms[0] = (axf_summand){mixture->target, 1.0, false};
    mixture->count = 1;
    return AXFOLD_OK;
}

axfold_status axf_mix_in(axf_mixture *mixture, axf_summand term) {
    if (mixture->count == AXF_KRYLOV_TERMS) {
        AXF_TRY(axf_end_mixture(mixture, NULL));
    }
    mixture->terms[mixture->count++] = term;
    return AXFOLD_OK;
}

axfold_status axf_project_out(const axf_space *space, double *target, const double *vectors,
                              int64_t count, double *norm) {
    axf_mixture rest = {space, target, {{target, 1.0, false}}, 1};
    int64_t directions = count * space->parts;
    for (int64_t first = 0; first < directions; first += space->most_dots) {
        axf_summand terms[AXF_KRYLOV_TERMS];
        double dots[AXF_KRYLOV_TERMS];
        int taken = (int)axf_min(directions - first, space->most_dots);
        for (int t = 0; t < taken; t++) {
            terms[t] = (axf_summand){.vector = vectors + (first + t) / space->parts * space->length,
                                     .turned = (first + t) % space->parts == 1};
        }
        AXF_TRY(launch(space, AXF_KERNEL_krylov_dots, target, terms, taken));
        AXF_TRY(collect(space, taken, dots));
        for (int t = 0; t < taken; t++) {
            terms[t].factor = -dots[t];
            AXF_TRY(axf_mix_in(&rest, terms[t]));
        }
    }
    return axf_end_mixture(&rest, norm);
}

axfold_status axf_draw(const axf_space *space, double *target, uint64_t seed, uint64_t draw) {
    axf_krylov_draw_job job = {target, axf_scramble(axf_scramble(seed) + draw + 1)};
    return axf_run_kernel(space->step, AXF_KERNEL_krylov_draw, &job, space->length);
}

axfold_status axf_find_peak(axf_step *step, const double *vector, int64_t count, int parts,
                            double bar, double *largest, int64_t *first) {
    axf_krylov_peak_job job = {vector, parts, bar, NULL};
    int64_t tallies[AXF_PEAK_TALLIES] = {[AXF_PEAK_FIRST] = AXF_NONE_FOUND};
    AXF_TRY(axf_run_tallied(step, AXF_KERNEL_krylov_peak, &job, count, &job.tallies, tallies,
                            AXF_PEAK_TALLIES));
    memcpy(largest, &tallies[AXF_PEAK_SIZE], sizeof *largest);
    *first = tallies[AXF_PEAK_FIRST];
    return AXFOLD_OK;
}

axfold_status axf_standardise(const axf_space *space, double *vector, double *spare) {
    /* Symmetry makes elements equally large, and rounding should not choose among them. */
    const double nearly = space->parts == 2 ? 0.999 * 0.999 : 0.999;
    axf_step *step = space->step;
    double largest = 0.0;
    int64_t first = 0;
    AXF_TRY(axf_find_peak(step, vector, space->dimension, space->parts, (double)INFINITY, &largest,
                          &first));
    AXF_TRY(axf_find_peak(step, vector, space->dimension, space->parts, nearly * largest, &largest,
                          &first));
    double z[2] = {0.0, 0.0};
    AXF_TRY(axf_fetch(step, z, vector + first * space->parts, (size_t)space->parts * sizeof *z));
    const axf_summand rotation[] = {{vector, z[0], false}, {vector, -z[1], true}};
    double norm = 0.0;
    AXF_TRY(axf_combine(space, spare, rotation, space->parts, &norm));
    if (space->parts == 2) {
        const axf_engine *engine = step->engine;
        AXF_TRY(engine->table->clear(engine->queue, spare + 2 * first + 1, sizeof *z, step->error));
    }
    /* Twice, which leaves a lone element exactly 1. */
    AXF_TRY(axf_combine(space, vector, &(axf_summand){spare, 1.0 / norm, false}, 1, &norm));
    return axf_combine(space, vector, &(axf_summand){vector, 1.0 / norm, false}, 1, NULL);
}
