/* spin_accumulate with a spin in each lane. */
#include "backends/common/spin_accumulate.h"
#include "backends/cpu/sincos.h"
#include "backends/cpu/spin_sums.h"
#include "backends/cpu/vector.h"

typedef struct numbers {
    reals real;
    reals imag;
} numbers;

typedef struct group_state {
    cpu_spin_row x;
    cpu_spin_row f[2];
    cpu_spin_row r[2];
    cpu_spin_row sine;
    cpu_spin_row cosine;
    cpu_spin_row terms[2];
} group_state;

/* A loop of their own keeps more of these long chains in flight. */
static void take_sines(group_state *s, int vectors, axf_spin_turn turn, double largest_x) {
    double largest = fabs(largest_x * turn.half_g);
#define EACH_VECTOR(sincos)                                                                        \
    for (int v = 0; v < vectors; v++) {                                                            \
        sincos(AXF_SPIN_ANGLE(fused, broadcast, s->x.at[v], turn), &s->sine.at[v],                 \
               &s->cosine.at[v]);                                                                  \
    }
    if (largest <= AXF_SINCOS_SMALL) {
        EACH_VECTOR(sincos_small)
    } else if (largest < AXF_SINCOS_NEAR) {
        EACH_VECTOR(sincos_near)
    } else {
        EACH_VECTOR(sincos_reals)
    }
}

AXF_INLINE void take_step(int f_parts, int r_parts, group_state *s, int vectors,
                          axf_spin_turn turn) {
    const reals zero = {0};
    for (int v = 0; v < vectors; v++) {
        numbers f = {s->f[0].at[v], f_parts == 2 ? s->f[1].at[v] : zero};
        numbers r = {s->r[0].at[v], r_parts == 2 ? s->r[1].at[v] : zero};
        numbers term;
        AXF_SPIN_STEP(reals, fused, broadcast, f_parts, r_parts, turn, s->sine.at[v],
                      s->cosine.at[v], f, r, term);
        s->f[0].at[v] = f.real;
        s->r[0].at[v] = r.real;
        s->terms[0].at[v] = term.real;
        if (f_parts == 2) {
            s->f[1].at[v] = f.imag;
        }
        if (r_parts == 2) {
            s->r[1].at[v] = r.imag;
        }
        if (f_parts + r_parts > 2) {
            s->terms[1].at[v] = term.imag;
        }
    }
}

static void load_group(const axf_spin_accumulate_job *job, const cpu_spin_group *group,
                       group_state *s) {
    const axf_spin_pass *pass = &job->pass;
    cpu_load_spins(&s->x, group, pass->inputs);
    for (int part = 0; part < job->f_parts; part++) {
        cpu_load_spins(&s->f[part], group, axf_f_plane(pass, part));
    }
    for (int part = 0; part < job->r_parts; part++) {
        if (pass->first) {
            cpu_load_spins(&s->r[part], group, axf_r_plane(pass, job->f_parts, part));
            continue;
        }
        for (int v = 0; v < group->vectors; v++) {
            s->r[part].at[v] = broadcast(part == 0 ? 1.0 : 0.0);
        }
    }
}

static void walk_group(const axf_spin_accumulate_job *job, const cpu_spin_group *group) {
    const axf_spin_pass *pass = &job->pass;
    group_state s;
    load_group(job, group, &s);
    double largest_x = 0.0;
    for (int j = 0; j < group->count; j++) {
        double size = fabs(pass->inputs[group->first + j]);
        largest_x = size > largest_x ? size : largest_x;
    }
    for (int64_t n = pass->first; n < pass->stop; n++) {
        axf_spin_turn turn = axf_spin_turn_of(job, job->r_parts, n);
        take_sines(&s, group->vectors, turn, largest_x);
        if (pass->sums == 1) {
            take_step(1, 1, &s, group->vectors, turn);
        } else if (job->r_parts == 1) {
            take_step(2, 1, &s, group->vectors, turn);
        } else if (job->f_parts == 1) {
            take_step(1, 2, &s, group->vectors, turn);
        } else {
            take_step(2, 2, &s, group->vectors, turn);
        }
        for (int k = 0; k < pass->sums; k++) {
            FOR_PATH(cpu_take_spin_terms)(pass, group, n, k, &s.terms[k]);
        }
    }
    for (int part = 0; part < job->f_parts; part++) {
        cpu_store_spins(&s.f[part], group, pass->state + part * pass->pitch);
    }
    for (int part = 0; part < job->r_parts; part++) {
        cpu_store_spins(&s.r[part], group, axf_r_plane(pass, job->f_parts, part));
    }
}

bool FOR_PATH(cpu_spin_accumulate)(const axf_spin_accumulate_job *job, int64_t begin, int64_t end);

bool FOR_PATH(cpu_spin_accumulate)(const axf_spin_accumulate_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        cpu_spin_group group = cpu_spin_group_of(&job->pass, item);
        walk_group(job, &group);
    }
    return true;
}
