/* One step of the Bloch recurrence, forwards and undone, for a double or for a vector of them.
 *
 * Undoing a step on both the spinor and its adjoint turns a bilinear form of the two, the torque,
 * as an ordinary vector. The step's derivatives depend on nothing else, so only that is carried.
 *
 * Whoever includes this first defines the type bloch_real, and for it
 *
 *     bloch_fma(a, b, c), bloch_of(double), bloch_sqrt(x), bloch_sincos(x, &sine, &cosine);
 *     bloch_any_above(x, limit), and bloch_if_above(x, limit, a, b) lane by lane;
 *     bloch_load(address, count), which reads no more than count doubles. */
#ifndef AXF_COMMON_BLOCH_STEP_H
#define AXF_COMMON_BLOCH_STEP_H

#include "backends/common/bloch_job.h"

typedef struct bloch_complex {
    bloch_real re, im;
} bloch_complex;

typedef struct bloch_spinor {
    bloch_complex a, b;
} bloch_spinor;

typedef struct bloch_vector {
    bloch_real x, y, z;
} bloch_vector;

typedef struct bloch_spin {
    bloch_vector position;
    bloch_real b0;
    bloch_complex b1;    /* of the first coil */
    const double *coils; /* the planes of b1 */
    int64_t pitch;
    int count;
} bloch_spin;

/* What a rotation by phi needs of its angle. */
typedef struct bloch_rotation {
    bloch_real cosine;    /* cos(phi / 2) */
    bloch_real half_sinc; /* sin(phi / 2) / phi */
    bloch_real first;     /* sin(phi) / phi */
    bloch_real second;    /* (1 - cos(phi)) / phi^2 */
    bloch_real third;     /* (phi - sin(phi)) / phi^3 */
} bloch_rotation;

/* ---- The field that a spin sees -------------------------------------------------------------- */

AXF_INLINE bloch_complex bloch_b1(const axf_bloch_pulse *pulse, const bloch_spin *spin,
                                  int64_t coil) {
    bloch_complex b1 = {bloch_of(pulse->b1_re), bloch_of(pulse->b1_im)};
    if (pulse->mapped) {
        b1.re = bloch_load(spin->coils + 2 * coil * spin->pitch, spin->count);
        b1.im = bloch_load(spin->coils + (2 * coil + 1) * spin->pitch, spin->count);
    }
    return b1;
}

/* planes points to the first of count spins. */
AXF_INLINE bloch_spin bloch_spin_at(const axf_bloch_pulse *pulse, const double *planes,
                                    int64_t pitch, int count) {
    bloch_spin spin;
    spin.position.x = bloch_load(planes, count);
    spin.position.y = pulse->dims > 1 ? bloch_load(planes + pitch, count) : bloch_of(0.0);
    spin.position.z = pulse->dims > 2 ? bloch_load(planes + 2 * pitch, count) : bloch_of(0.0);
    spin.b0 = bloch_load(planes + pulse->dims * pitch, count);
    spin.coils = planes + (pulse->mapped ? pulse->dims + 1 : 0) * pitch;
    spin.pitch = pitch;
    spin.count = count;
    spin.b1 = bloch_b1(pulse, &spin, 0);
    return spin;
}

AXF_INLINE bloch_complex bloch_add_coil(bloch_complex w, bloch_complex b1, const double *rf) {
    w.re = bloch_fma(b1.re, bloch_of(rf[0]), bloch_fma(-b1.im, bloch_of(rf[1]), w.re));
    w.im = bloch_fma(b1.re, bloch_of(rf[1]), bloch_fma(b1.im, bloch_of(rf[0]), w.im));
    return w;
}

/* The two parts of w, and theta. */
AXF_INLINE bloch_vector bloch_field(const axf_bloch_pulse *pulse, const double *row,
                                    const bloch_spin *spin) {
    bloch_real theta = bloch_fma(spin->position.x, bloch_of(row[0]), spin->b0);
    if (pulse->dims > 1) {
        theta = bloch_fma(spin->position.y, bloch_of(row[1]), theta);
        theta = bloch_fma(spin->position.z, bloch_of(row[2]), theta);
    }
    bloch_complex w = {bloch_of(row[AXF_ROW_RF]), bloch_of(row[AXF_ROW_RF + 1])};
    if (pulse->mapped) {
        w.re = w.im = bloch_of(0.0);
        w = bloch_add_coil(w, spin->b1, row + AXF_ROW_RF);
        for (int64_t coil = 1; coil < pulse->coils; coil++) {
            w = bloch_add_coil(w, bloch_b1(pulse, spin, coil), row + AXF_ROW_RF + 2 * coil);
        }
    }
    bloch_vector field = {w.re, w.im, theta};
    return field;
}

/* All are even in phi, so up to a quarter turn they need neither a root nor a division. */
AXF_INLINE bloch_rotation bloch_rotation_by(bloch_real phi_squared) {
    const double small = AXF_SINCOS_SMALL * AXF_SINCOS_SMALL;
    const bloch_real one = bloch_of(1.0);
    bloch_real z = 0.25 * phi_squared;
    bloch_real odd;
    bloch_real even;
    AXF_SINCOS_TAILS(bloch_fma, bloch_of, z, odd, even);
    bloch_real cosine = bloch_fma(z, even, one);
    bloch_real sinc = bloch_fma(z, odd, one);
    bloch_real third = -bloch_fma(even, sinc, odd);
    if (bloch_any_above(z, small)) {
        bloch_real half = bloch_sqrt(z);
        bloch_real inverse = one / half;
        bloch_real s;
        bloch_real c;
        bloch_sincos(half, &s, &c);
        s *= inverse;
        cosine = bloch_if_above(z, small, c, cosine);
        sinc = bloch_if_above(z, small, s, sinc);
        third = bloch_if_above(z, small, bloch_fma(-c, s, one) * inverse * inverse, third);
    }
    bloch_real half_sinc = 0.5 * sinc;
    bloch_rotation r = {cosine, half_sinc, cosine * sinc, half_sinc * sinc, 0.25 * third};
    return r;
}

AXF_INLINE bloch_real bloch_rf_squared(bloch_vector v) {
    return bloch_fma(v.x, v.x, v.y * v.y);
}

AXF_INLINE bloch_rotation bloch_hard_rotation(const axf_bloch_pulse *pulse, const double *row,
                                              bloch_vector v) {
    if (pulse->mapped) {
        return bloch_rotation_by(bloch_rf_squared(v));
    }
    bloch_rotation r = {bloch_of(row[AXF_ROW_COSINE]), bloch_of(row[AXF_ROW_HALF_SINC]),
                        bloch_of(row[AXF_ROW_FIRST]), bloch_of(row[AXF_ROW_SECOND]),
                        bloch_of(row[AXF_ROW_THIRD])};
    return r;
}

AXF_INLINE bloch_rotation bloch_simultaneous_rotation(bloch_vector v) {
    return bloch_rotation_by(bloch_fma(v.z, v.z, bloch_rf_squared(v)));
}

/* ---- Forwards -------------------------------------------------------------------------------- */

AXF_INLINE bloch_spinor bloch_at_rest(void) {
    bloch_spinor s = {{bloch_of(1.0), bloch_of(0.0)}, {bloch_of(0.0), bloch_of(0.0)}};
    return s;
}

/* z * (c + i s). */
AXF_INLINE bloch_complex bloch_turn(bloch_complex z, bloch_real c, bloch_real s) {
    bloch_complex turned = {bloch_fma(c, z.re, -s * z.im), bloch_fma(c, z.im, s * z.re)};
    return turned;
}

/* Adds to `to` what beta = i (re + i im) makes of s. */
AXF_INLINE bloch_spinor bloch_mix(bloch_spinor to, bloch_spinor s, bloch_real re, bloch_real im) {
    to.a.re = bloch_fma(im, s.b.re, bloch_fma(-re, s.b.im, to.a.re));
    to.a.im = bloch_fma(im, s.b.im, bloch_fma(re, s.b.re, to.a.im));
    to.b.re = bloch_fma(-im, s.a.re, bloch_fma(-re, s.a.im, to.b.re));
    to.b.im = bloch_fma(-im, s.a.im, bloch_fma(re, s.a.re, to.b.im));
    return to;
}

AXF_INLINE bloch_spinor bloch_advance(const axf_bloch_pulse *pulse, const double *row,
                                      const bloch_spin *spin, bloch_spinor s) {
    bloch_vector v = bloch_field(pulse, row, spin);
    if (pulse->simultaneous) {
        bloch_rotation r = bloch_simultaneous_rotation(v);
        bloch_real along = v.z * r.half_sinc;
        bloch_spinor kept = {bloch_turn(s.a, r.cosine, -along), bloch_turn(s.b, r.cosine, along)};
        return bloch_mix(kept, s, -v.x * r.half_sinc, -v.y * r.half_sinc);
    }
    bloch_rotation r = bloch_hard_rotation(pulse, row, v);
    bloch_spinor kept = {{r.cosine * s.a.re, r.cosine * s.a.im},
                         {r.cosine * s.b.re, r.cosine * s.b.im}};
    s = bloch_mix(kept, s, v.x * r.half_sinc, v.y * r.half_sinc);
    bloch_real sine;
    bloch_real cosine;
    bloch_sincos(0.5 * v.z, &sine, &cosine);
    s.a = bloch_turn(s.a, cosine, sine);
    s.b = bloch_turn(s.b, cosine, -sine);
    return s;
}

/* ---- Backwards ------------------------------------------------------------------------------- */

typedef struct bloch_undone {
    bloch_vector torque; /* before the step */
    bloch_vector slope;  /* of the cost, by each part of the field */
} bloch_undone;

AXF_INLINE bloch_vector bloch_cross(bloch_vector a, bloch_vector b) {
    bloch_vector c = {bloch_fma(a.y, b.z, -a.z * b.y), bloch_fma(a.z, b.x, -a.x * b.z),
                      bloch_fma(a.x, b.y, -a.y * b.x)};
    return c;
}

/* sum + factor * v. */
AXF_INLINE bloch_vector bloch_add_scaled(bloch_vector sum, bloch_real factor, bloch_vector v) {
    bloch_vector result = {bloch_fma(factor, v.x, sum.x), bloch_fma(factor, v.y, sum.y),
                           bloch_fma(factor, v.z, sum.z)};
    return result;
}

/* Rodrigues' formula, and the Jacobian of the rotation by its vector. */
AXF_INLINE bloch_undone bloch_undo_simultaneous(bloch_vector v, bloch_vector m) {
    bloch_rotation r = bloch_simultaneous_rotation(v);
    bloch_vector once = bloch_cross(v, m);
    bloch_vector twice = bloch_cross(v, once);
    bloch_vector minus = {-m.x, -m.y, -m.z};
    bloch_undone undone = {
        bloch_add_scaled(bloch_add_scaled(m, -r.first, once), r.second, twice),
        bloch_add_scaled(bloch_add_scaled(minus, r.second, once), -r.third, twice)};
    return undone;
}

/* The same with the opposite sign, first about z and then about an axis in the plane. */
AXF_INLINE bloch_undone bloch_undo_hard(bloch_rotation r, bloch_vector v, bloch_vector m) {
    bloch_real sine;
    bloch_real cosine;
    bloch_sincos(v.z, &sine, &cosine);
    bloch_complex plane = {m.x, m.y};
    plane = bloch_turn(plane, cosine, sine);
    bloch_real across = bloch_fma(v.x, plane.im, -v.y * plane.re);
    bloch_real tipped = bloch_fma(r.first, m.z, r.second * across);
    bloch_real bent = bloch_fma(r.second, m.z, r.third * across);
    bloch_real along = bloch_fma(-r.second * bloch_rf_squared(v), m.z, m.z);
    bloch_undone undone = {{bloch_fma(v.y, tipped, plane.re), bloch_fma(-v.x, tipped, plane.im),
                            bloch_fma(r.first, across, along)},
                           {bloch_fma(v.y, bent, plane.re), bloch_fma(-v.x, bent, plane.im), m.z}};
    return undone;
}

AXF_INLINE bloch_undone bloch_undo(const axf_bloch_pulse *pulse, const double *row,
                                   const bloch_spin *spin, bloch_vector torque) {
    bloch_vector v = bloch_field(pulse, row, spin);
    if (pulse->simultaneous) {
        return bloch_undo_simultaneous(v, torque);
    }
    return bloch_undo_hard(bloch_hard_rotation(pulse, row, v), v, torque);
}

AXF_INLINE bloch_complex bloch_rf_term(const axf_bloch_pulse *pulse, const bloch_spin *spin,
                                       int64_t coil, bloch_vector slope) {
    bloch_complex b1 = spin->b1;
    if (coil > 0) {
        b1 = bloch_b1(pulse, spin, coil);
    }
    bloch_complex by_w = {slope.x, slope.y};
    return bloch_turn(by_w, b1.re, -b1.im);
}

AXF_INLINE bloch_real bloch_waveform_term(const bloch_spin *spin, int64_t axis,
                                          bloch_vector slope) {
    bloch_vector at = spin->position;
    return bloch_fma(axis == 0 ? at.x : axis == 1 ? at.y : at.z, slope.z, bloch_of(0.0));
}

#endif
