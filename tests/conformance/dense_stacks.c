/* The option `glob`: the files that a pattern matches, as one array. */
#include "conformance/random_trial.h"
#include "conformance/view_trial.h"

#include <inttypes.h>

/* Writes element `number` of the stack's axis 0 to a file, laid out as it is told. */
static void write_member(random_state *random, const placed *all, int64_t number, source from,
                         bool column_major, const char *file) {
    view part = all->v;
    part.rank--;
    memmove(part.shape, part.shape + 1, (size_t)part.rank * sizeof *part.shape);
    memmove(part.strides, part.strides + 1, (size_t)part.rank * sizeof *part.strides);
    part.start = number * all->v.strides[0] * parts_of(part.dtype);
    placed own = {.v = part};
    lay_out_densely(&own.v, column_major, 0);
    own.buffer = poisoned_buffer(&own.v);
    offsets to = offsets_along(&own.v, UINT64_MAX);
    offsets at = offsets_along(&part, UINT64_MAX);
    int64_t size = part_type(part.dtype).bits / 8;
    for (int64_t i = 0; i < to.count; i++) {
        memcpy(own.buffer + to.at[i] * size, all->buffer + (part.start + at.at[i]) * size,
               part.dtype.bits / 8U);
    }
    place_operand(&own, NULL, random, from, column_major, file);
    free(to.at);
    free(at.at);
    free_placed(&own);
}

static void try_stack(random_state *random, int64_t number) {
    static const char *const types[] = {"uint8", "float16", "float32", "int64", "complex128"};
    trial t = random_trial(random, ANY_OF(random, types));
    /* Now and then, more files than are held open. */
    int64_t files = one_in(random, 12) ? 35 : 1 + random_below(random, 6);
    choose_shape(random, (int)random_below(random, 4), 2000 / files, &t);
    view shape = t.input;
    shape.shape[0] = files;
    memcpy(shape.shape + 1, t.input.shape, (size_t)shape.rank++ * sizeof *shape.shape);
    placed all = random_dense(random, shape, false);

    bool alike = one_in(random, 2);
    bool column_major = false;
    source from = IN_FILE;
    for (int64_t i = 0; i < files; i++) {
        if (i == 0 || !alike) {
            column_major = one_in(random, 2);
            from = (source)(IN_FILE + random_below(random, 3));
        }
        char file[64];
        (void)snprintf(file, sizeof file, "%" PRId64 "-run%" PRId64 ".h5", number, 3 * i + 2);
        write_member(random, &all, i, from, column_major, file);
    }
    for (int i = 0; i < 3; i++) {
        view v = all.v;
        char pattern[64];
        char slice[256] = "";
        char what[400];
        record options = {0};
        (void)snprintf(pattern, sizeof pattern, "%" PRId64 "-run*.h5", number);
        axfold_value operand = axfold_file(pattern, "/x");
        operand.options = put(&options, "glob", axfold_bool(true));
        if (i == 2) {
            slice_at_random(random, &v, slice);
            put(&options, "slice", axfold_text(slice));
        }
        (void)snprintf(what, sizeof what, "%s, slice '%s'", pattern, slice);
        expect_same_array(context_with(t.run_with), random, &operand, &v, all.buffer, what);
    }
    free_placed(&all);
}

void dense_stacks_of_random_files(void **state) {
    (void)state;
    random_state random = seeded(703);
    for (int64_t i = 0; i < scaled(50); i++) {
        try_stack(&random, i);
    }
}
