"""A matrix with half of its entries in one row, against an even one of the same shape and count.

The entries are small whole numbers that follow from their place, so results are known exactly.
"""

from collections.abc import Callable
from typing import Any

from measure import judged, milliseconds, require, row, table
from table import Value
from workbench import Workbench

Trial = tuple[Callable[[], Value], Callable[[Value], None]]


def values_at(rows: Any, columns: Any) -> Any:
    return ((rows + columns) % 7 + 1).astype("float64")


def csr(b: Workbench, shape: tuple[int, int], rows: Any, columns: Any) -> dict[str, Any]:
    """For entries whose rows rise."""
    indptr = b.xp.searchsorted(rows, b.xp.arange(shape[0] + 1))
    data, indices = values_at(rows, columns), columns.astype("int32")
    return b.record(shape, "csr", data=data, indices=indices, indptr=indptr)


def holds_entries(b: Workbench, majors: Any, minors: Any) -> Callable[[Value], None]:
    def check(result: Value) -> None:
        data, indices, indptr = b.fetch_compressed(result)
        lines = b.xp.searchsorted(indptr, b.xp.arange(len(data)), side="right") - 1
        expected = b.xp.sort(majors * (1 << 31) + minors)
        require(len(data) == len(expected), "the number of entries")
        require((lines * (1 << 31) + indices == expected).all(), "the places of the entries")
        require((data == values_at(lines, indices)).all(), "the values")

    return check


def wide_places(b: Workbench, n: int, m: int, skewed: bool) -> tuple[Any, Any]:
    """2n entries in m rows, two in each of n columns."""
    entries = b.xp.arange(2 * n)
    rows = (entries - n) * (m - 1) // n + 1 if skewed else entries * m // (2 * n)
    return b.xp.maximum(rows, 0), entries % n


def spmv(b: Workbench, n: int, skewed: bool) -> Trial:
    rows, columns = wide_places(b, n, n // 16, skewed)
    x = values_at(b.xp.arange(n), 0)
    expected = b.xp.bincount(rows, weights=values_at(rows, columns) * x[columns])
    run = b.axfold.prepare("spmv", matrix=csr(b, (n // 16, n), rows, columns), x=b.place(x))
    return run, lambda y: require((b.fetch(y) == expected).all(), "the product")


def convert(b: Workbench, n: int, skewed: bool, to: str) -> Trial:
    rows, columns = wide_places(b, n, n // 16, skewed)
    columns = columns if to == "csc" else n - 1 - columns
    run = b.axfold.prepare("sparse_convert", x=csr(b, (n // 16, n), rows, columns), format=to)
    return run, holds_entries(b, columns, rows) if to == "csc" else holds_entries(b, rows, columns)


def expand(b: Workbench, n: int, skewed: bool, upper: bool) -> Trial:
    """The diagonal, and beside it either a second one or one full row."""
    entries = b.xp.arange(2 * n - 1)
    rows = b.xp.maximum(entries - (n - 1), 0) if skewed else entries // 2
    columns = entries - rows
    if not upper:
        rows, columns = n - 1 - rows[::-1], n - 1 - columns[::-1]
    run = b.axfold.prepare("hermitian_expand", x=csr(b, (n, n), rows, columns))
    off = rows != columns
    join = b.xp.concatenate
    return run, holds_entries(b, join([rows, columns[off]]), join([columns, rows[off]]))


def from_dense(b: Workbench, n: int, skewed: bool, order: str) -> Trial:
    rows, columns = wide_places(b, n // 16, 256, skewed)
    x = b.xp.zeros((256, n // 16), "float32")
    x[rows, columns] = values_at(rows, columns).astype("float32")
    x = b.place(b.xp.asarray(x, order=order))
    return b.axfold.prepare("dense_to_sparse", x=x), holds_entries(b, rows, columns)


def compare(name: str, b: Workbench, make: Callable[..., Trial], n: int, *arguments: Any) -> None:
    times = []
    for skewed in (False, True):
        run, check = make(b, n, skewed, *arguments)
        time, result = b.time(run)
        check(result)
        times.append(time)
    ratio = times[1] / times[0]
    row(name, *map(milliseconds, times), ratio, judged(ratio, 3, at_most=True))


def rows(b: Workbench, n: int) -> None:
    title = f"One row with half of {2 * n:,} entries, ms"
    table(title, "Job", "Even", "Skewed", "Ratio", "Bar")
    b.run("Skew: `spmv`", compare, spmv, n)
    b.run("Skew: `hermitian_expand`, upper", compare, expand, n, True)
    b.run("Skew: `hermitian_expand`, lower", compare, expand, n, False)
    b.run("Skew: `sparse_convert`, CSR to CSC", compare, convert, n, "csc")
    b.run("Skew: `sparse_convert`, descending rows to CSR", compare, convert, n, "csr")
    for order, name in (("C", "row-major"), ("F", "column-major")):
        size = f"256 by {n // 16:,} with {n // 8:,} entries"
        b.run(f"Skew: `dense_to_sparse`, {size}, {name}", compare, from_dense, n, order)
