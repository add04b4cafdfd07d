/* The Bloch recurrence and its gradient, with a spin in each lane. */
#include "backends/cpu/sincos.h"
#include "backends/cpu/spin_sums.h"
#include "backends/cpu/vector.h"

AXF_INLINE reals square_root(reals x) {
#ifdef X86
    return X86(sqrt_pd)(x);
#else
    return (reals){sqrt(x[0]), sqrt(x[1])};
#endif
}

AXF_OUT_OF_LINE reals load_last(const double *from, int count) {
    return gather(AXF_F64, from, 1, count);
}

AXF_INLINE reals load_lanes(const double *from, int count) {
    return __builtin_expect(count >= WIDTH, 1) ? load_reals(from) : load_last(from, count);
}

typedef reals bloch_real;
#define bloch_fma fused
#define bloch_of broadcast
#define bloch_sqrt square_root
#define bloch_sincos sincos_reals
#define bloch_any_above any_lane_above
#define bloch_if_above(x, limit, a, b) pick_lanes((naturals)((x) > (limit)), a, b)
#define bloch_load load_lanes

#include "backends/common/bloch_step.h"

bool FOR_PATH(cpu_bloch_simulate)(const axf_bloch_simulate_job *job, int64_t begin, int64_t end);
bool FOR_PATH(cpu_bloch_gradient)(const axf_bloch_gradient_job *job, int64_t begin, int64_t end);

/* Spins that take a step before any takes the next, so that their chains of operations overlap. */
enum { BUNDLE = 8 * WIDTH };

static void simulate_bundle(axf_bloch_pulse pulse, const double *planes, int64_t pitch, int count,
                            axf_spinor *last) {
    int vectors = (int)axf_pieces(count, WIDTH);
    bloch_spin spins[BUNDLE / WIDTH];
    bloch_spinor s[BUNDLE / WIDTH];
    for (int v = 0; v < vectors; v++) {
        int first = v * WIDTH;
        spins[v] = bloch_spin_at(&pulse, planes + first, pitch, count - first);
        s[v] = bloch_at_rest();
    }
    for (int64_t t = 0; t < pulse.steps; t++) {
        for (int v = 0; v < vectors; v++) {
            s[v] = bloch_advance(&pulse, pulse.rows + t * pulse.width, &spins[v], s[v]);
        }
    }
    for (int v = 0; v < vectors; v++) {
        for (int i = 0; i < WIDTH; i++) {
            *last++ = (axf_spinor){s[v].a.re[i], s[v].a.im[i], s[v].b.re[i], s[v].b.im[i]};
        }
    }
}

bool FOR_PATH(cpu_bloch_simulate)(const axf_bloch_simulate_job *job, int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += BUNDLE) {
        int count = (int)axf_min(BUNDLE, end - first);
        axf_spinor last[BUNDLE] = {0};
        simulate_bundle(job->pulse, job->inputs + first, job->pitch, count, last);
        for (int j = 0; j < count; j++) {
            axf_store_spinor(job, first + j, last[j]);
        }
    }
    return true;
}

static void seed_group(const axf_bloch_gradient_job *job, int64_t begin, int64_t end) {
    if (job->a) {
        for (int64_t j = begin; j < end; j++) {
            axf_seed_from_held(job, j);
        }
        return;
    }
    for (int64_t first = begin; first < end; first += BUNDLE) {
        int count = (int)axf_min(BUNDLE, end - first);
        axf_spinor last[BUNDLE] = {0};
        simulate_bundle(job->pulse, job->pass.inputs + first, job->pass.input_pitch, count, last);
        for (int j = 0; j < count; j++) {
            axf_seed_from_planes(job, first + j, last[j]);
        }
    }
}

typedef struct vector_rows {
    cpu_spin_row x, y, z;
} vector_rows;

AXF_INLINE bloch_vector get_vector(const vector_rows *rows, int v) {
    return (bloch_vector){rows->x.at[v], rows->y.at[v], rows->z.at[v]};
}

AXF_INLINE void put_vector(vector_rows *rows, int v, bloch_vector vector) {
    rows->x.at[v] = vector.x;
    rows->y.at[v] = vector.y;
    rows->z.at[v] = vector.z;
}

static void take_terms(const axf_bloch_gradient_job *job, const cpu_spin_group *group, int64_t turn,
                       const bloch_spin *spins, const vector_rows *slopes) {
    const axf_bloch_pulse pulse = job->pulse;
    int vectors = (int)axf_pieces(group->count, WIDTH);
    cpu_spin_row re;
    cpu_spin_row im;
    for (int64_t coil = 0; coil < pulse.coils; coil++) {
        for (int v = 0; v < vectors; v++) {
            bloch_complex term = bloch_rf_term(&pulse, &spins[v], coil, get_vector(slopes, v));
            re.at[v] = term.re;
            im.at[v] = term.im;
        }
        FOR_PATH(cpu_take_spin_terms)(&job->pass, group, turn, 2 * coil, &re);
        FOR_PATH(cpu_take_spin_terms)(&job->pass, group, turn, 2 * coil + 1, &im);
    }
    for (int64_t k = 2 * pulse.coils; k < job->pass.sums; k++) {
        for (int v = 0; v < vectors; v++) {
            re.at[v] = bloch_waveform_term(&spins[v], k - 2 * pulse.coils, get_vector(slopes, v));
        }
        FOR_PATH(cpu_take_spin_terms)(&job->pass, group, turn, k, &re);
    }
}

static void undo_group(const axf_bloch_gradient_job *job, const cpu_spin_group *group) {
    const axf_spin_pass *pass = &job->pass;
    const axf_bloch_pulse pulse = job->pulse;
    int vectors = (int)axf_pieces(group->count, WIDTH);
    bloch_spin spins[AXF_CPU_SPIN_GROUP / WIDTH];
    for (int v = 0; v < vectors; v++) {
        int first = v * WIDTH;
        spins[v] = bloch_spin_at(&pulse, pass->inputs + group->first + first, pass->input_pitch,
                                 group->count - first);
    }
    vector_rows torques;
    vector_rows slopes;
    cpu_load_spins(&torques.x, group, pass->state);
    cpu_load_spins(&torques.y, group, pass->state + pass->pitch);
    cpu_load_spins(&torques.z, group, pass->state + 2 * pass->pitch);
    for (int64_t turn = pass->first; turn < pass->stop; turn++) {
        const double *row = axf_row_of_turn(&pulse, turn);
        for (int v = 0; v < vectors; v++) {
            bloch_undone undone = bloch_undo(&pulse, row, &spins[v], get_vector(&torques, v));
            put_vector(&torques, v, undone.torque);
            put_vector(&slopes, v, undone.slope);
        }
        take_terms(job, group, turn, spins, &slopes);
    }
    cpu_store_spins(&torques.x, group, pass->state);
    cpu_store_spins(&torques.y, group, pass->state + pass->pitch);
    cpu_store_spins(&torques.z, group, pass->state + 2 * pass->pitch);
}

bool FOR_PATH(cpu_bloch_gradient)(const axf_bloch_gradient_job *job, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++) {
        cpu_spin_group group = cpu_spin_group_of(&job->pass, item);
        if (job->pass.first == 0) {
            seed_group(job, group.first, group.first + group.count);
        }
        undo_group(job, &group);
    }
    return true;
}
