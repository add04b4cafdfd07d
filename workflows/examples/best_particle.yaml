# Finds the cryo-EM particle that best matches a reference. A particle's score is the sum of
# Re(reference * conj particle) over angle and radius. The products are never stored.
#
#   make_particles particles.h5
#   axfold run best_particle.yaml --set input=particles.h5 --set out=scores.h5
version: 1
vars:
  input: particles.h5
  out: scores.h5
steps:
  - name: score
    op: dot
    a: ${input}:/reference # [nrot, nk], and so the same for every particle
    b: ${input}:/particles # [npart, nrot, nk]
    conj_b: true
    real: true
    axes: [1, 2]
    output: ${out}:/score

  # The particle's number, from 0, is printed.
  - name: best
    op: argmax
    x: score
