# The lowest levels of a Heisenberg magnet, from the upper triangle of its Hamiltonian.
#
#   axfold run ground_state.yaml
#   axfold sum x=ground.h5:/ground/values 'axes=[]'     # over no axes, so it prints the levels
#   axfold run ground_state.yaml --set lattice=ring:26 --set k=1 --backend cuda
version: 1
vars:
  lattice: ring:16
  k: 2
  out: ground.h5
steps:
  # For padded rows of your own, leave this step out, and give cols and vals as file:/path.
  - name: upper
    op: xxz_hamiltonian
    lattice: ${lattice}

  - name: h
    op: hermitian_expand
    cols: upper.cols
    vals: upper.vals

  - name: ground
    op: lanczos
    matrix: h
    k: ${k}
    vectors: true
    output: ${out}:/ground
