"""Sparse operations on resident data, on one backend beside its peers."""

import importlib
import math
from functools import cache, partial
from pathlib import Path
from typing import Any

import skew
from cusparse_dense import dense_to_csr, dense_to_sorted_csr
from energies import LEVELS
from measure import milliseconds, require, row, table
from table import Value
from workbench import Work, Workbench

# The side of the dense matrices, and the sites of the ring.
SIZES = {"cuda": (16384, 26), "openmp": (8192, 24), "cpu": (4096, 20)}


def torch_peer(b: Workbench, x: Any, method: str, *arguments: int) -> dict[str, Work]:
    """Only beside cuda: PyTorch brings an OpenMP runtime that cannot offload."""
    if b.backend != "cuda":
        return {}
    tensor = cache(lambda: importlib.import_module("torch").from_dlpack(x))
    return {"PyTorch": lambda: getattr(tensor(), method)(*arguments)}


@cache
def uniform(b: Workbench, side: int) -> Any:
    return b.random.random(side * side, dtype=b.xp.float32).reshape(side, side)


def dense_matrix(b: Workbench, side: int, percent: int) -> Any:
    x = uniform(b, side)
    return x * (x < percent / 100)


def dense_to_sparse(name: str, b: Workbench, side: int, percent: int, order: str) -> None:
    x = dense_matrix(b, side, percent)
    x = x if order == "row-major" else x.T
    peers: dict[str, Work] = {"SciPy": lambda: b.sparse.csr_matrix(x)}
    if b.on_gpu:
        peers = {
            "cuSPARSE and a sort": lambda: dense_to_sorted_csr(x),
            "cuSPARSE unsorted": lambda: dense_to_csr(x),
            "CuPy unsorted": lambda: b.cusparse.denseToSparse(b.xp.asfortranarray(x), "csr"),
        }
    run = b.axfold.prepare("dense_to_sparse", x=b.place(x))
    peers |= torch_peer(b, x, "to_sparse_csr")
    b.compare(name, run, peers, b.same_matrix, {"cuda": 2, "cpu": 8})


def to_peer(b: Workbench, value: Value) -> Any:
    data, indices, indptr = b.fetch_compressed(value)
    side = len(indptr) - 1
    return b.sparse.csr_matrix((data, indices, indptr.astype("int32")), shape=(side, side))


@cache
def padded_ring(b: Workbench, sites: int) -> Value:
    return b.axfold.prepare("xxz_hamiltonian", lattice=f"ring:{sites}")()


@cache
def upper_ring(b: Workbench, sites: int) -> tuple[Any, Any]:
    """The peer's upper triangle, and the same with half the diagonal, for which U + U.T is H."""
    cols, vals = (b.fetch(padded_ring(b, sites).member(name)) for name in ("cols", "vals"))
    side, slots = cols.shape
    used = b.xp.arange(1, slots) <= cols[:, :1]
    indptr = b.xp.zeros(side + 1, "int32")
    indptr[1:] = b.xp.cumsum(cols[:, 0])
    data, indices = vals[:, 1:][used], cols[:, 1:][used]
    halved = data.copy()
    halved[indptr[:-1]] = vals[:, 1] / 2  # each row starts with its diagonal
    matrix = partial(b.sparse.csr_matrix, shape=(side, side))
    return matrix((data, indices, indptr)), matrix((halved, indices, indptr))


@cache
def whole_ring(b: Workbench, sites: int) -> tuple[Value, Any]:
    """The same entries for Axfold and for the peer."""
    upper = padded_ring(b, sites)
    ours = b.axfold.prepare(
        "hermitian_expand", cols=upper.member("cols"), vals=upper.member("vals")
    )()
    return ours, to_peer(b, ours)


def hamiltonian(name: str, b: Workbench, sites: int) -> None:
    time, result = b.time(b.axfold.prepare("xxz_hamiltonian", lattice=f"ring:{sites}"))
    counts = b.fetch(result.member("cols"))[:, 0]
    # The diagonal, and for each bond the states in which its spins are up and down.
    entries = math.comb(sites, sites // 2) + sites * math.comb(sites - 2, sites // 2 - 1)
    require(int(counts.sum()) == entries, "the number of entries")
    row(name, milliseconds(time), "", "", "")


def expand(name: str, b: Workbench, sites: int, padded: bool) -> None:
    upper, halved = upper_ring(b, sites)
    if padded:
        rows = padded_ring(b, sites)
        run = b.axfold.prepare(
            "hermitian_expand", cols=rows.member("cols"), vals=rows.member("vals")
        )
    else:
        run = b.axfold.prepare("hermitian_expand", x=b.operand(upper))
    peers = {f"{b.peer} `U + U.T`": lambda: halved + halved.T}
    b.compare(name, run, peers, b.same_matrix, {"cuda": 3, "cpu": 1})


def spmv(name: str, b: Workbench, sites: int) -> None:
    ours, theirs = whole_ring(b, sites)
    x = b.random.standard_normal(theirs.shape[1])
    y = b.xp.zeros_like(x)
    peers: dict[str, Work] = (
        {"cuSPARSE": lambda: b.cusparse.spmv(theirs, x, y)}
        if b.on_gpu
        else {"SciPy": lambda: theirs @ x}
    )
    run = b.axfold.prepare("spmv", matrix=ours, x=b.place(x))
    b.compare(name, run, peers, b.close_to(1e-14), {"cuda": 0.9})


def lowest_level(name: str, b: Workbench, sites: int) -> None:
    ours, theirs = whole_ring(b, sites)

    def eigsh() -> Any:
        return b.linalg.eigsh(theirs, k=1, which="SA", tol=1e-10, return_eigenvectors=False)

    def check(result: Value, peer: Any) -> None:
        level = b.axfold.to_numpy(result.member("values"))[0]
        for other in (float(peer[0]), LEVELS[sites][0]):
            require(abs(level - other) <= 1e-9, f"the level is {level}, not {other}")

    run = b.axfold.prepare("lanczos", matrix=ours)
    b.compare(name, run, {f"{b.peer} `eigsh`": eigsh}, check, {"cuda": 1.5, "cpu": 1})


@cache
def tenth_filled(b: Workbench, side: int) -> Any:
    x = dense_matrix(b, side, 10)
    rows, columns = b.xp.nonzero(x)
    indptr = b.xp.searchsorted(rows, b.xp.arange(side + 1)).astype("int32")
    return b.sparse.csr_matrix((x[rows, columns], columns.astype("int32"), indptr), shape=x.shape)


def csr_to_csc(name: str, b: Workbench, side: int) -> None:
    csr = tenth_filled(b, side)
    run = b.axfold.prepare("sparse_convert", x=b.operand(csr), format="csc")
    b.compare(name, run, {b.peer: csr.tocsc}, b.same_matrix)


def coo_to_csr(name: str, b: Workbench, side: int) -> None:
    coo = tenth_filled(b, side).tocoo()
    order = b.xp.argsort(b.random.random(coo.nnz))
    data, rows, columns = coo.data[order], coo.row[order], coo.col[order]
    shuffled = b.sparse.coo_matrix((data, (rows, columns)), shape=coo.shape)
    x = b.record(coo.shape, "coo", data=data, row=rows, col=columns)
    b.compare(
        name, b.axfold.prepare("sparse_convert", x=x), {b.peer: shuffled.tocsr}, b.same_matrix
    )


def csr_to_dense(name: str, b: Workbench, side: int) -> None:
    csr = tenth_filled(b, side)
    # CuPy's wrapper writes column-major, which for the transpose is the row-major matrix.
    peers: dict[str, Work] = (
        {"cuSPARSE": lambda: b.cusparse.sparseToDense(csr.T).T}
        if b.on_gpu
        else {"SciPy": csr.toarray}
    )
    b.compare(name, b.axfold.prepare("sparse_to_dense", x=b.operand(csr)), peers, b.close_to(0))


def sparse_sum(name: str, b: Workbench, side: int, axis: int) -> None:
    csr = tenth_filled(b, side)
    run = b.axfold.prepare("sum", x=b.operand(csr), axes=axis)
    b.compare(name, run, {b.peer: lambda: csr.sum(axis=axis)}, b.close_to(1e-4))


def scan(name: str, b: Workbench, side: int, dtype: str, axis: int | None) -> None:
    x = (uniform(b, side) * 1000).astype(dtype, copy=False)
    x, along = (x.ravel(), 0) if axis is None else (x, axis)
    peers: dict[str, Work] = {"CuPy" if b.on_gpu else "NumPy": lambda: x.cumsum(axis=axis)}
    tolerance = {"int64": 0, "float64": 1e-10, "float32": 1e-4}[dtype]
    run = b.axfold.prepare("scan", x=b.place(x), axis=along)
    b.compare(name, run, peers | torch_peer(b, x, "cumsum", along), b.close_to(tolerance))


def suite(build: Path, backend: str, only: str) -> None:
    b = Workbench(build, backend, only)
    side, sites = SIZES[backend if b.on_gpu else "cpu"]
    version = importlib.import_module(b.peer.lower()).__version__
    title = f"Sparse, {backend}: {b.detail}; {b.peer} {version}; ms"
    table(title, "Job", "Axfold", "Peers", "Ratio", "Bar")
    for percent in (1, 10, 50):
        for order in ("row-major", "column-major"):
            name = f"`dense_to_sparse`, {side}² float32, {percent}% filled, {order}"
            b.run(name, dense_to_sparse, side, percent, order)

    b.run(f"`xxz_hamiltonian`, ring {sites}", hamiltonian, sites)
    b.run(f"`hermitian_expand`, ring {sites}, padded rows", expand, sites, True)
    b.run(f"`hermitian_expand`, ring {sites}, upper CSR", expand, sites, False)
    b.run(f"`spmv`, ring {sites}", spmv, sites)
    b.run(f"`lanczos`, ring {sites}, lowest level", lowest_level, sites)

    matrix = f"{side}² float32, 10% filled"
    b.run(f"`sparse_convert`, {matrix}, CSR to CSC", csr_to_csc, side)
    b.run(f"`sparse_convert`, {matrix}, shuffled COO to CSR", coo_to_csr, side)
    b.run(f"`sparse_to_dense`, {matrix}", csr_to_dense, side)
    for axis in (0, 1):
        b.run(f"`sum` of CSR, {matrix}, axis {axis}", sparse_sum, side, axis)
    for dtype in ("int64", "float64"):
        b.run(f"`scan`, {side * side:,} {dtype}", scan, side, dtype, None)
    for axis in (0, 1):
        b.run(f"`scan`, {side}² float32, axis {axis}", scan, side, "float32", axis)

    skew.rows(b, side * side // 16)
    b.finish()
