/* spin_accumulate as one would write it: a loop with libm, and an array of sums for each thread. */
#include <math.h>
#include <stdint.h>

void plain_spins(const double *x, const double *af, int64_t spins, const double *g, double z,
                 int64_t steps, double *d);

void plain_spins(const double *x, const double *af, int64_t spins, const double *g, double z,
                 int64_t steps, double *d) {
#pragma omp parallel for reduction(+ : d[:steps])
    for (int64_t j = 0; j < spins; j++) {
        double f = af[j];
        double r = 1;
        for (int64_t t = steps - 1; t >= 0; t--) {
            double h = x[j] * g[t] / 2;
            f *= cos(h);
            r *= z;
            d[t] += f * r;
            r *= sin(h);
        }
    }
}
