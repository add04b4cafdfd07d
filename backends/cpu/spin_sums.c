/* Enclosing the sum of a group's terms. */
#include "backends/cpu/spin_sums.h"
#include "backends/cpu/vector.h"

static double probe(const cpu_spin_row *terms, int vectors) {
    reals lanes = {0};
    for (int v = 0; v < vectors; v++) {
        lanes = multiply_add(terms->at[v], broadcast(AXF_PROBE_SCALE), lanes);
    }
    double sum = 0.0;
    for (int i = 0; i < WIDTH; i++) {
        sum += lanes[i];
    }
    return sum;
}

/* Adds the cascade in b to that in a, lane by lane. */
AXF_INLINE void join(reals *a, const reals *b) {
    reals lost;
    AXF_TWO_SUM(reals, a[REST], b[REST], lost);
    a[SLACK] += b[SLACK] + magnitude(lost);
    AXF_CASCADE(reals, magnitude, a[SUM], a[REST], a[SLACK], b[SUM]);
}

static axf_enclosure enclose(const cpu_spin_row *terms, int vectors) {
    reals lanes[UNROLL][SLACK + 1] = {0};
    for (int v = 0; v < vectors; v += UNROLL) {
#pragma GCC unroll 8
        for (int u = 0; u < UNROLL; u++) {
            AXF_CASCADE(reals, magnitude, lanes[u][SUM], lanes[u][REST], lanes[u][SLACK],
                        terms->at[v + u]);
        }
    }
    for (int u = 1; u < UNROLL; u++) {
        join(lanes[0], lanes[u]);
    }
#pragma GCC unroll 8
    for (int apart = WIDTH / 2; apart > 0; apart /= 2) {
        reals others[SLACK + 1] = {0};
#pragma GCC unroll 8
        for (int i = 0; i < WIDTH; i++) {
            others[SUM][i] = lanes[0][SUM][i ^ apart];
            others[REST][i] = lanes[0][REST][i ^ apart];
            others[SLACK][i] = lanes[0][SLACK][i ^ apart];
        }
        join(lanes[0], others);
    }
    axf_enclosure e = {lanes[0][SUM][0], lanes[0][REST][0], lanes[0][SLACK][0], 0.0};
    return axf_finite(e.sum) ? e : axf_enclose_cascade(e, probe(terms, vectors));
}

void FOR_PATH(cpu_take_spin_terms)(const axf_spin_pass *pass, const cpu_spin_group *group,
                                   int64_t turn, int64_t k, cpu_spin_row *terms) {
    cpu_pad_spins(terms, group);
    if (pass->enclosures) {
        axf_put_spin_enclosure(pass, group->item, (turn - pass->first) * pass->sums + k,
                               enclose(terms, group->vectors));
        return;
    }
    double *row = axf_spin_row(pass, turn * pass->sums + k);
    if (row) {
        cpu_store_spins(terms, group, row);
    }
}
