/* The Bloch operations as they are defined: two spinors are undone, where the product turns one
 * vector. It shares no code with the product. */
#include "conformance/bloch_trial.h"

#include <math.h>

typedef long double real;
typedef long double complex number;

static const number unit = _Complex_I;

static number element(const bloch_problem *p, int which, int64_t row, int64_t column) {
    const bloch_input *in = &p->of[which];
    if (!in->values) {
        return which == BLOCH_B1 ? 1 : 0;
    }
    return in->values[in->scalar ? 0 : row * in->columns + column];
}

typedef struct pair {
    number a, b;
} pair;

typedef struct rotation {
    number w;
    real theta, phi, c, s;
    number phase; /* of the hard model's precession */
    pair by;      /* alpha and beta */
} rotation;

static rotation rotation_at(const bloch_problem *p, int64_t j, int64_t t) {
    rotation r = {.theta = creall(element(p, BLOCH_B0, j, 0))};
    for (int64_t c = 0; c < p->coils; c++) {
        r.w += element(p, BLOCH_B1, j, c) * element(p, BLOCH_RF, c, t);
    }
    for (int64_t d = 0; d < p->dims; d++) {
        r.theta += creall(element(p, BLOCH_X, j, d)) * creall(element(p, BLOCH_G, t, d));
    }
    r.phi = hypotl(cabsl(r.w), p->simultaneous ? r.theta : 0);
    r.c = cosl(r.phi / 2);
    r.s = r.phi == 0 ? 0.5L : sinl(r.phi / 2) / r.phi;
    if (p->simultaneous) {
        r.by = (pair){r.c - unit * r.theta * r.s, -unit * r.w * r.s};
    } else {
        r.phase = cexpl(unit * r.theta / 2);
        r.by = (pair){r.c * r.phase, unit * r.w * r.s * conjl(r.phase)};
    }
    return r;
}

static pair simulate(const bloch_problem *p, int64_t j) {
    pair s = {1, 0};
    for (int64_t t = 0; t < p->steps; t++) {
        pair by = rotation_at(p, j, t).by;
        s = (pair){by.a * s.a - conjl(by.b) * s.b, by.b * s.a + conjl(by.a) * s.b};
    }
    return s;
}

static pair undo(pair by, pair s) {
    return (pair){conjl(by.a) * s.a + conjl(by.b) * s.b, by.a * s.b - by.b * s.a};
}

/* The change of the cost when w changes by dw and theta by dtheta. */
static real slope(const bloch_problem *p, const rotation *r, pair s, pair aux, number dw,
                  real dtheta) {
    real square = r->phi * r->phi;
    real q = r->phi < 0.01L ? -1.0L / 24 + square / 960 - square * square / 107520
                            : (r->c / 2 - r->s) / square;
    real growth = creall(conjl(r->w) * dw) + (p->simultaneous ? r->theta * dtheta : 0);
    real dc = -r->s / 2 * growth;
    real ds = q * growth;
    number dbeta = unit * (dw * r->s + r->w * ds);
    pair d = {dc - unit * (dtheta * r->s + r->theta * ds), -dbeta};
    if (!p->simultaneous) {
        d = (pair){dc * r->phase + unit * dtheta / 2 * r->by.a,
                   dbeta * conjl(r->phase) - unit * dtheta / 2 * r->by.b};
    }
    return creall((conjl(aux.a) * s.a + aux.b * conjl(s.b)) * d.a +
                  (conjl(aux.b) * s.a - aux.a * conjl(s.b)) * d.b);
}

static void add(double *at, number z) {
    at[0] += (double)creall(z);
    at[1] += (double)cimagl(z);
}

static void add_gradient(const bloch_problem *p, int64_t j, pair s, bloch_answer *answer) {
    pair aux = {element(p, BLOCH_AUX_A, j, 0), element(p, BLOCH_AUX_B, j, 0)};
    for (int64_t t = p->steps - 1; t >= 0; t--) {
        rotation r = rotation_at(p, j, t);
        s = undo(r.by, s);
        number by_w = slope(p, &r, s, aux, 1, 0) + unit * slope(p, &r, s, aux, unit, 0);
        real by_theta = slope(p, &r, s, aux, 0, 1);
        for (int64_t c = 0; c < p->coils; c++) {
            add(answer->of[BLOCH_GRAD_RF] + 2 * (c * p->steps + t),
                conjl(element(p, BLOCH_B1, j, c)) * by_w);
        }
        for (int64_t d = 0; d < p->dims; d++) {
            answer->of[BLOCH_GRAD_G][t * p->dims + d] +=
                (double)(creall(element(p, BLOCH_X, j, d)) * by_theta);
        }
        aux = undo(r.by, aux);
    }
}

bloch_answer model_bloch(const bloch_problem *p) {
    bloch_answer answer = {.length = {2 * p->spins, 2 * p->spins, 2 * p->spins, p->spins,
                                      2 * p->coils * p->steps, p->steps * p->dims}};
    for (int i = 0; i < BLOCH_RESULTS; i++) {
        answer.of[i] = calloc((size_t)answer.length[i] + 1, sizeof(double));
        require(answer.of[i]);
    }
    for (int64_t j = 0; j < p->spins; j++) {
        pair s = simulate(p, j);
        add(answer.of[BLOCH_A] + 2 * j, s.a);
        add(answer.of[BLOCH_B] + 2 * j, s.b);
        add(answer.of[BLOCH_MXY] + 2 * j, 2 * conjl(s.a) * s.b);
        answer.of[BLOCH_MZ][j] = (double)creall(conjl(s.a) * s.a - conjl(s.b) * s.b);
        add_gradient(p, j, s, &answer);
    }
    return answer;
}

long double model_bloch_cost(const bloch_problem *p) {
    real cost = 0;
    for (int64_t j = 0; j < p->spins; j++) {
        pair s = simulate(p, j);
        cost += creall(conjl(element(p, BLOCH_AUX_A, j, 0)) * s.a +
                       conjl(element(p, BLOCH_AUX_B, j, 0)) * s.b);
    }
    return cost;
}
