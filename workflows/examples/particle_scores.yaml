# Scores cryo-EM particles. /A(npart, nrot, nk) holds each particle's products with a reference,
# and a particle's score is their sum over angle and radius.
#
#   make_particles particles.h5
#   axfold run particle_scores.yaml --set input=particles.h5 --set out=scores.h5
version: 1
vars:
  input: particles.h5
  out: scores.h5
steps:
  - name: score
    op: sum
    x: ${input}:/A
    axes: [1, 2]
    output: ${out}:/score

  # It has no output and no later step reads it, so its result is printed.
  - name: mean_score
    op: mean
    x: score
