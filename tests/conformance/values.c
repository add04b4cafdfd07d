#include "conformance/values.h"

#include "conformance/oracle.h"

uint64_t random_bits(random_state *random) {
    /* A counter through an invertible mixer: SplitMix64's constants. */
    uint64_t x = random->counter += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

int64_t random_below(random_state *random, int64_t limit) {
    return limit > 1 ? (int64_t)(random_bits(random) % (uint64_t)limit) : 0;
}

bool one_in(random_state *random, int64_t chances) {
    return random_below(random, chances) == 0;
}

typedef struct format {
    axfold_dtype type;
    int fraction;
    int64_t top; /* the exponent field of infinity */
} format;

/* A random sign and fraction, with this exponent field. */
static uint64_t compose(random_state *random, format f, int64_t exponent) {
    uint64_t bits = random_bits(random);
    return (bits & 1) << (f.type.bits - 1) | (uint64_t)exponent << f.fraction |
           bits >> (64 - f.fraction);
}

static uint64_t negated(axfold_dtype real, uint64_t bits) {
    return real.code == AXFOLD_TYPE_FLOAT ? bits ^ (uint64_t)1 << (real.bits - 1) : 0 - bits;
}

static uint64_t float_term(random_state *random, flavour kind, format f, int64_t count) {
    uint64_t infinity = (uint64_t)f.top << f.fraction;
    switch (kind) {
    case WIDE:
    case CANCELLING:
        return compose(random, f, random_below(random, f.top - (kind == WIDE ? 4 : 0)));
    case TINY:
        return one_in(random, 2) ? compose(random, f, one_in(random, 8))
                                 : (uint64_t)random_below(random, 3);
    case HUGE_TERMS:
        return compose(random, f, f.top - 1) | (one_in(random, 2) ? infinity - 1 : 0);
    case MOSTLY_NAN:
        return compose(random, f, one_in(random, 4) ? f.top / 2 : f.top) | 1;
    case SPECIALS:
        if (one_in(random, count + 1)) {
            return one_in(random, 3)   ? compose(random, f, f.top) | 1
                   : one_in(random, 2) ? infinity
                                       : negated(f.type, infinity);
        }
        return compose(random, f, f.top - 1 - random_below(random, 2) * (f.top / 2));
    default:
        return compose(random, f, f.top / 2 - __builtin_ctzll(random_bits(random) | 1 << 12));
    }
}

/* A number, half its last place, perhaps a nudge, and pairs of large terms that hide them. */
static void make_tie(random_state *random, format f, int64_t count, uint64_t *terms) {
    int64_t exponent = f.fraction + 2 + random_below(random, f.top - f.fraction - 2);
    uint64_t half = (uint64_t)(exponent - f.fraction - 1) << f.fraction;
    uint64_t nudge = compose(random, f, random_below(random, exponent - f.fraction - 1));
    uint64_t first[] = {compose(random, f, exponent),
                        one_in(random, 2) ? half : negated(f.type, half),
                        one_in(random, 2) ? nudge : 0};
    bool hidden = one_in(random, 2);
    for (int64_t i = 0; i < count; i++) {
        terms[i] = i < 3            ? first[i]
                   : i % 2 == 0     ? negated(f.type, terms[i - 1])
                   : i + 1 == count ? 0
                                    : compose(random, f, hidden ? f.top - 1 : exponent);
    }
}

static uint64_t integer_term(random_state *random, flavour kind, axfold_dtype real) {
    uint64_t bits = random_bits(random);
    uint64_t sign = (uint64_t)1 << (real.bits - 1);
    if (real.code == AXFOLD_TYPE_BOOL) {
        return bits & (kind == WIDE ? 0x81 : 1);
    }
    if (kind == HUGE_TERMS) {
        return real.code == AXFOLD_TYPE_INT ? sign - (bits & 1) : ~(bits & 1);
    }
    if (kind == TINY) {
        return (bits & 3) - (real.code == AXFOLD_TYPE_INT);
    }
    /* Most 64-bit sums should fit. */
    int spare = real.bits < 64 || kind == WIDE || kind == CANCELLING ? 0 : 20;
    return real.code == AXFOLD_TYPE_INT ? (uint64_t)((int64_t)bits >> spare) : bits >> spare;
}

void make_terms(random_state *random, flavour kind, axfold_dtype real, int64_t count,
                uint64_t *terms) {
    bool floating = real.code == AXFOLD_TYPE_FLOAT;
    format f = {real, 0, 0};
    if (floating) {
        f.fraction = significand_bits(real) - 1;
        f.top = ((int64_t)1 << (real.bits - 1 - f.fraction)) - 1;
    }
    if (floating && kind == TIES) {
        make_tie(random, f, count, terms);
    } else {
        for (int64_t i = 0; i < count; i++) {
            terms[i] =
                floating ? float_term(random, kind, f, count) : integer_term(random, kind, real);
        }
    }
    if (kind == CANCELLING || (kind == HUGE_TERMS && one_in(random, 2))) {
        for (int64_t i = 0; i < count / 2; i++) {
            terms[count - 1 - i] = negated(real, terms[i]);
        }
    }
    for (int64_t i = count - 1; i > 0; i--) {
        int64_t other = random_below(random, i + 1);
        uint64_t moved = terms[other];
        terms[other] = terms[i];
        terms[i] = moved;
    }
}
