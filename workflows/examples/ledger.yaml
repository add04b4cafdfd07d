# Totals a ledger of signed 256-bit amounts, whole and by account. An amount is a row of 32 bytes,
# the most significant first. The rows are sorted by account, and `entries` counts each one's.
#
#   axfold run ledger.yaml
#   axfold run ledger.yaml --set overflow=widen --set out=wider.h5
#
# For a ledger in a file, remove the lines with x.dtype, which only a literal needs, and add
#   --set amounts=book.h5:/amounts --set entries=book.h5:/entries
version: 1
vars:
  # Account 0: 10^30 and -1. Account 1: nothing. Account 2: 2^255 - 1, 1 and -2^254, which passes
  # the largest amount on the way, but only a final total can overflow. Account 3: -25 * 10^17.
  entries: "[2, 0, 3, 1]"
  amounts: "\
    [[  0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,
        0,   0,   0,  12, 159,  44, 156, 208,  70, 116, 237, 234,  64,   0,   0,   0],
     [255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255,
      255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255],
     [127, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255,
      255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255],
     [  0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,
        0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   1],
     [192,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,
        0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0],
     [255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255,
      255, 255, 255, 255, 255, 255, 255, 255, 221,  78,  55,  62, 221, 134,   0,   0]]"
  overflow: error
  out: balances.h5
steps:
  - name: accounts
    op: scan
    x: ${entries}
    mode: offsets

  - name: balances
    op: wide_sum
    x: ${amounts}
    x.dtype: uint8
    offsets: accounts
    signed: true
    overflow: ${overflow}
    output: ${out}:/balances

  # Printed.
  - name: ledger
    op: wide_sum
    x: ${amounts}
    x.dtype: uint8
    signed: true
    overflow: ${overflow}
