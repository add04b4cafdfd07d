#include "conformance/random_trial.h"

static const char *const reals[] = {"float16", "float32", "float64"};
static const char *const complexes[] = {"complex64", "complex128"};
static const char *const wholes[] = {"int8",   "int16",  "int32",  "int64", "uint8",
                                     "uint16", "uint32", "uint64", "bool"};

const char *random_whole_type(random_state *random) {
    return ANY_OF(random, wholes);
}

trial random_trial(random_state *random, const char *type) {
    trial t = {.seed = random_bits(random)};
    if (!type) {
        type = one_in(random, 4)   ? ANY_OF(random, wholes)
               : one_in(random, 4) ? ANY_OF(random, complexes)
                                   : ANY_OF(random, reals);
    }
    t.input.dtype = axfold_dtype_named(type);
    t.data = (flavour)random_below(random, FLAVOURS);
    t.mean = one_in(random, 3);
    t.skip_nan = one_in(random, t.data >= SPECIALS ? 2 : 10);
    t.keepdims = one_in(random, 4);
    t.to = one_in(random, 2) ? TO_HANDLE : one_in(random, 2) ? TO_HOST_BUFFER : TO_BACKEND_BUFFER;
    t.run_with = (setting)random_below(random, SETTINGS);
    if (one_in(random, 3)) {
        uint8_t code = t.input.dtype.code;
        t.dtype = code == AXFOLD_TYPE_COMPLEX ? ANY_OF(random, complexes)
                  : code == AXFOLD_TYPE_FLOAT || t.mean || one_in(random, 2)
                      ? ANY_OF(random, reals)
                      : wholes[random_below(random, (int64_t)COUNT_OF(wholes) - 1)];
    }
    return t;
}

void choose_shape(random_state *random, int rank, int64_t elements, trial *t) {
    /* Small tiles need few elements to make many tiles, each of which is a launch on a device. */
    static const int64_t most[SETTINGS] = {
        [TINY_TILES] = 200, [TIGHT_MEMORY] = 4000, [EXACT_IN_TILES] = 4000};
    static const int64_t extents[] = {1, 2, 3, 4, 5, 8, 12, 16, 32, 64, 128, 256, 1024};
    int64_t room = most[t->run_with] && most[t->run_with] < elements ? most[t->run_with] : elements;
    t->input.rank = rank;
    int64_t first = random_below(random, rank);
    for (int i = 0; i < rank; i++) {
        int64_t extent = one_in(random, 2)
                             ? ANY_OF(random, extents)
                             : 1 + random_below(random, one_in(random, 3) ? room : 40);
        extent = rank > 6 ? 1 + random_below(random, 3) : extent;
        extent = extent <= room ? extent : 1 + random_below(random, room);
        room /= extent;
        t->input.shape[(first + i) % rank] = one_in(random, 40 * (int64_t)rank) ? 0 : extent;
    }
    t->axes = one_in(random, 8) ? UINT64_MAX : random_bits(random);
}

void put_in_memory(random_state *random, trial *t) {
    t->from = one_in(random, 2) ? IN_HOST_MEMORY : IN_BACKEND_MEMORY;
    if (one_in(random, 2)) {
        lay_out_at_random(&t->input, random, true);
    } else {
        lay_out_densely(&t->input, one_in(random, 2), one_in(random, 2) * random_below(random, 17));
    }
}

void put_in_file(random_state *random, trial *t) {
    if (t->input.dtype.code == AXFOLD_TYPE_BOOL) {
        t->input.dtype.code = AXFOLD_TYPE_UINT;
    }
    t->from = (source)(IN_FILE + random_below(random, 3));
    t->column_major = one_in(random, 2);
    lay_out_densely(&t->input, t->column_major, 0);
}

void run_in_memory(random_state *random, trial *t) {
    put_in_memory(random, t);
    run_trial(t);
}

void run_from_file(random_state *random, trial *t) {
    put_in_file(random, t);
    run_trial(t);
}
