/* What a GMP user writes to total rows of big-endian bytes: import each one, and add it. */
#include <gmp.h>
#include <stdint.h>

/* A row is imported as words of `word` bytes. totals is [segments, width + 8], and zero. */
void gmp_sum(const uint8_t *rows, size_t width, size_t word, const int64_t *offsets,
             size_t segments, uint8_t *totals) {
    mpz_t total;
    mpz_t term;
    mpz_inits(total, term, NULL);
    for (size_t s = 0; s < segments; s++) {
        mpz_set_ui(total, 0);
        for (int64_t i = offsets[s]; i < offsets[s + 1]; i++) {
            mpz_import(term, width / word, 1, word, 1, 0, rows + (size_t)i * width);
            mpz_add(total, total, term);
        }
        uint8_t *end = totals + (s + 1) * (width + 8);
        mpz_export(end - (mpz_sizeinbase(total, 2) + 7) / 8, NULL, 1, 1, 1, 0, total);
    }
    mpz_clears(total, term, NULL);
}
