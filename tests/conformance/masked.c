#include "conformance/masked.h"

#include "support/fixtures.h"

#include <math.h>

typedef struct declared {
    int count;
    uint64_t values[3]; /* the fill value, and then the list */
    bool ranged;
    uint64_t range[2];
    bool packed;
    double scale, offset;
} declared;

/* Negative, 0 or positive; 0 too if either is NaN. */
static int compare(axfold_dtype real, uint64_t a, uint64_t b) {
    MPFR_DECL_INIT(x, 64);
    MPFR_DECL_INIT(y, 64);
    set_exactly(x, real, a);
    set_exactly(y, real, b);
    return mpfr_cmp(x, y);
}

static bool is_nan(axfold_dtype real, uint64_t bits) {
    return real.code == AXFOLD_TYPE_FLOAT && isnan(value_of(real, bits));
}

static bool is_missing(const declared *d, axfold_dtype real, uint64_t bits) {
    bool found =
        d->ranged && (compare(real, bits, d->range[0]) < 0 || compare(real, bits, d->range[1]) > 0);
    for (int i = 0; i < d->count; i++) {
        bool nan = is_nan(real, bits);
        found |= nan == is_nan(real, d->values[i]) && (nan || !compare(real, bits, d->values[i]));
    }
    return found;
}

static uint64_t unpacked(const declared *d, axfold_dtype real, uint64_t bits) {
    MPFR_DECL_INIT(x, 64);
    set_exactly(x, real, bits);
    return bits_of(axfold_dtype_named("float64"),
                   fma(mpfr_get_d(x, MPFR_RNDN), d->scale, d->offset));
}

/* The ends of the type's range, where a stand-in for missing terms would tie with values. */
static uint64_t awkward(random_state *random, axfold_dtype real) {
    static const double floats[] = {0.0, -0.0, 1.0, INFINITY, -INFINITY, NAN};
    uint64_t all = UINT64_MAX >> (64 - real.bits);
    const uint64_t wholes[] = {0, 1, all, all - 1, all / 2, all / 2 + 1};
    int64_t which = random_below(random, 6);
    return real.code == AXFOLD_TYPE_FLOAT ? bits_of(real, floats[which]) : wholes[which];
}

static declared declare(random_state *random, const masked *m, bool in_file) {
    axfold_dtype real = m->p.v.dtype;
    declared d = {.count = in_file ? (int)random_below(random, 4) : 1};
    for (int i = 0; i < d.count; i++) {
        d.values[i] =
            one_in(random, 2) ? awkward(random, real) : m->bits[random_below(random, m->count)];
        d.values[i] = is_nan(real, d.values[i]) ? bits_of(real, NAN) : d.values[i];
    }
    uint64_t ends[] = {m->bits[0], m->bits[m->count - 1]};
    int turned = compare(real, ends[0], ends[1]) > 0;
    d.range[0] = ends[turned];
    d.range[1] = ends[!turned];
    d.ranged = in_file && one_in(random, 3) && !is_nan(real, ends[0]) && !is_nan(real, ends[1]);
    if (d.count == 0) {
        d.values[0] = awkward(random, real);
        d.count = 1;
    }
    d.packed = in_file && one_in(random, 4);
    d.scale = one_in(random, 2) ? 0.01 : -1.0 / 3;
    d.offset = 273.15;
    return d;
}

static void write_numbers(const char *file, const char *name, axfold_dtype real, int count,
                          const uint64_t *bits) {
    uint64_t data[3];
    for (int i = 0; i < count; i++) {
        set_bits(data, real, i, bits[i]);
    }
    hid_t type = hdf5_type(real);
    write_numbers_attribute(file, "/x", name, type, count, data);
    H5Tclose(type);
}

static void write_declared(const char *file, const declared *d, axfold_dtype real) {
    axfold_dtype wide = axfold_dtype_named("float64");
    write_numbers(file, "_FillValue", real, 1, d->values);
    if (d->count > 1) {
        write_numbers(file, "missing_value", real, d->count - 1, d->values + 1);
    }
    if (d->ranged) {
        write_numbers(file, "valid_range", real, 2, d->range);
    }
    if (d->packed) {
        write_numbers(file, "scale_factor", wide, 1, &(uint64_t){bits_of(wide, d->scale)});
        write_numbers(file, "add_offset", wide, 1, &(uint64_t){bits_of(wide, d->offset)});
    }
}

void make_masked(masked *m, axfold_context *context, random_state *random, flavour kind,
                 bool declares, const char *file) {
    view *v = &m->p.v;
    axfold_dtype real = v->dtype;
    source from = (source)random_below(random, IN_FLAT_FILE + 1);
    bool column_major = one_in(random, 2);
    if (from >= IN_FILE) {
        lay_out_densely(v, column_major, 0);
    } else {
        lay_out_at_random(v, random, false);
    }
    offsets all = offsets_along(v, UINT64_MAX);
    m->count = all.count;
    m->bits = calloc((size_t)all.count, sizeof *m->bits);
    m->missing = calloc((size_t)all.count, sizeof *m->missing);
    m->p.buffer = poisoned_buffer(v);
    require(m->bits && m->missing);
    make_terms(random, kind, real, all.count, m->bits);
    for (int64_t i = 0; i < all.count; i++) {
        m->bits[i] &= UINT64_MAX >> (64 - real.bits);
    }
    declared d = declares ? declare(random, m, from >= IN_FILE) : (declared){0};
    int64_t tenths = random_below(random, 11);
    bool plain = !one_in(random, 4);
    for (int64_t i = 0; i < all.count; i++) {
        m->bits[i] = d.count && random_below(random, 10) < tenths
                         ? d.values[random_below(random, d.count)]
                     : plain ? m->bits[i]
                             : awkward(random, real);
        set_bits(m->p.buffer, real, v->start + all.at[i], m->bits[i]);
        m->missing[i] = is_missing(&d, real, m->bits[i]);
        m->bits[i] = d.packed ? unpacked(&d, real, m->bits[i]) : m->bits[i];
    }
    free(all.at);
    m->dtype = d.packed ? axfold_dtype_named("float64") : real;
    place_operand(&m->p, context, random, from, column_major, file);
    m->fill[0] = d.values[0];
    if (declares && from >= IN_FILE) {
        write_declared(file, &d, real);
    } else if (declares) {
        set_bits(&m->fill[1], real, 0, d.values[0]);
        m->p.value.meta =
            put(&m->meta, "fill_value", axfold_array(&m->fill[1], real, 0, NULL, NULL));
    }
}

void free_masked(masked *m) {
    free_placed(&m->p);
    free(m->bits);
    free(m->missing);
}
