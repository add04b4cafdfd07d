# Averages a run of files. Each holds a frame /A of one shape, and the pattern stacks them along a
# new first axis: run2.h5 before run10.h5. The mean is rounded once, however many there are.
#
#   axfold run average_runs.yaml --set 'runs=runs/*.h5' --set out=average.h5
#   axfold run average_runs.yaml --set frames=10:     # without the first ten
version: 1
vars:
  runs: runs/*.h5
  frames: ":"
  out: average.h5
steps:
  - name: average
    op: mean
    x:
      glob: ${runs}
      dataset: /A
      slice: ${frames}
    axes: 0
    output: ${out}:/average
