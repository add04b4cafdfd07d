/* Random cases: AXFOLD_TEST_SEED gives others, and AXFOLD_TEST_PERCENT more or fewer. */
#ifndef TESTS_CONFORMANCE_SEEDS_H
#define TESTS_CONFORMANCE_SEEDS_H

#include "conformance/values.h"
#include "support/check.h"

static inline int64_t from_environment(const char *name, int64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

static inline random_state seeded(uint64_t stream) {
    return (random_state){stream + (uint64_t)from_environment("AXFOLD_TEST_SEED", 0) * 1000};
}

static inline int64_t scaled(int64_t count) {
    return (count * from_environment("AXFOLD_TEST_PERCENT", 100) + 99) / 100;
}

#define ANY_OF(random, array) (array)[random_below(random, (int64_t)COUNT_OF(array))]

#endif
