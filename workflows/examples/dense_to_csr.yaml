# Turns a dense matrix into CSR. A flat buffer does not say how it was stored, and the same numbers
# are another matrix in the other order, so the workflow says which it is.
#
#   axfold run dense_to_csr.yaml
#   axfold run dense_to_csr.yaml --set order=row_major
#   axfold run dense_to_csr.yaml --set input=dump.h5:/v --set shape=5,4
version: 1
vars:
  input: "[0, 1, 0, 3, 0, 0, 6, 0, 8, 0, 0, 11, 0, 13, 0, 0, 16, 0, 18, 0]"
  shape: 4,5
  order: column_major
  out: sparse.h5
steps:
  - name: csr
    op: dense_to_sparse
    x: ${input}
    x.shape: ${shape}
    x.order: ${order}   # a dataset that has a shape and an order tag needs neither option
    output: ${out}:/csr

  # Printed, to compare with what the matrix's own program says.
  - name: row_sums
    op: sum
    x: csr
    axes: [1]
