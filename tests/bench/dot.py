"""dot of resident arrays, beside multiply-then-sum. Rates count the bytes of the inputs once."""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from measure import exact_row_sums, is_nearest, judged, milliseconds, require, row, table
from workbench import Workbench

Shape = tuple[int, ...]

CUBE = (4096, 360, 64)
H100_READ_RATE = 3072


@dataclass(frozen=True)
class Case:
    dtype: str
    order: str = "C"
    real: bool = False
    shape: Shape = CUBE
    axes: Shape = (1, 2)
    other: Shape | None = None  # the shape of b, if it is not a's
    other_dtype: str = ""
    other_order: str = ""
    norm: bool = False
    cancels: bool = False  # so that every output takes the fallback
    has_bar: bool = False


def cases() -> dict[str, Case]:
    rows = {}
    for order in "CF":
        rows[f"float32, {order}"] = Case("float32", order, has_bar=True)
        rows[f"complex64, {order}"] = Case("complex64", order, has_bar=True)
        rows[f"complex64, real, {order}"] = Case("complex64", order, True, has_bar=True)
    for order in "CF":
        rows[f"float64, {order}"] = Case("float64", order)
        rows[f"complex128, {order}"] = Case("complex128", order, shape=(2048, 360, 64))
        rows[f"complex64, real, one reference, {order}"] = Case(
            "complex64", order, True, other=CUBE[1:]
        )
        rows[f"float32, weights on axis 2, {order}"] = Case("float32", order, other=(64,))
    short = (1 << 24, 3)
    return rows | {
        "float32, weights on axis 1, C": Case("float32", other=(360, 1)),
        "float32, norms": Case("float32", norm=True),
        "float64, one norm": Case("float64", axes=(0, 1, 2), norm=True),
        "float32, 2^24 x 3 over axis 1": Case("float32", shape=short, axes=(1,)),
        "float64, 2^24 x 3 over axis 1": Case("float64", shape=short, axes=(1,)),
        "float32 by float64, one reference": Case("float32", other=CUBE[1:], other_dtype="float64"),
        "float32, C by F": Case("float32", other_order="F"),
        "float32, all in the fallback": Case("float32", cancels=True),
        "float64, all in the fallback": Case("float64", cancels=True),
    }


class Numbers:
    """Two pools of normal numbers of one precision, of which every operand is a view."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.pools: dict[int, Any] = {}

    def array(self, which: int, dtype: str, shape: Shape, order: str) -> Any:
        real = np.finfo(dtype).dtype
        size = math.prod(shape) * np.dtype(dtype).itemsize // real.itemsize
        pool = self.pools.get(which)
        if pool is None or pool.dtype != real or pool.size < size:
            self.pools[which] = pool = None
            self.pools[which] = pool = self.bench.random.standard_normal(size, dtype=real.type)
        return pool[:size].view(dtype).reshape(shape, order=order)


def exact_dot(a: np.ndarray, b: np.ndarray) -> Fraction:
    """Cuts each factor into halves of 26 bits, whose products are exact doubles."""

    def halves(x: np.ndarray) -> list[np.ndarray]:
        wide = x.astype(np.float64).ravel()
        scaled = wide * (2.0**27 + 1)
        high = scaled - (scaled - wide)
        return [wide] if x.itemsize == 4 else [high, wide - high]

    products = np.stack([x * y for x in halves(a) for y in halves(b)])
    return sum(exact_row_sums(np, products), Fraction(0))


def check(bench: Workbench, case: Case, a: Any, b: Any, result: np.ndarray) -> None:
    """The first, middle and last outputs must be correctly rounded."""
    if result.ndim == 0:  # too many terms for that; a pairwise sum is close
        require(math.isclose(result, float((a * b).sum()), rel_tol=1e-12), "the total")
        return
    for i in (0, len(result) // 2, len(result) - 1):
        x, y = (v[i] for v in bench.xp.broadcast_arrays(a, b))
        x, y = (v.get() if bench.on_gpu else v for v in (x, y))
        exact = exact_dot(x.real, y.real)
        if x.dtype.kind == "c":
            exact += exact_dot(x.imag, y.imag)
        require(is_nearest(result[i].real, exact), f"output {i}")
        if result.dtype.kind == "c":
            exact = exact_dot(x.imag, y.real) - exact_dot(x.real, y.imag)
            require(is_nearest(result[i].imag, exact), f"the imaginary part of output {i}")


def multiply_then_sum(bench: Workbench, case: Case, a: Any, b: Any) -> Callable[[], Any]:
    if bench.backend == "cuda":
        torch = importlib.import_module("torch")
        a, b = torch.from_dlpack(a), torch.from_dlpack(b)

    def work() -> Any:
        sums = (a * (b.conj() if "complex" in case.dtype else b)).sum(case.axes)
        return sums.real if case.real else sums

    return work


def measure(name: str, bench: Workbench, numbers: Numbers, case: Case) -> None:
    shape = case.shape if bench.on_gpu else (case.shape[0] // 4, *case.shape[1:])
    a = b = numbers.array(0, case.dtype, shape, case.order)
    if not case.norm:
        b_type, b_order = case.other_dtype or case.dtype, case.other_order or case.order
        b = numbers.array(1, b_type, case.other or shape, b_order)
    if case.cancels:
        a, b = a * 2 ** (8 * b).round(), b.copy()
        a[:, 180:], b[:, 180:] = -a[:, :180], b[:, :180]
    placed = bench.place(a)
    other = placed if case.norm else bench.place(b)
    run = bench.axfold.prepare(
        "dot", a=placed, b=other, axes=case.axes, conj_b=True, real=case.real
    )
    ours, result = bench.time(run)
    check(bench, case, a, b, bench.axfold.to_numpy(result))
    peer = multiply_then_sum(bench, case, a, b)
    peer()
    theirs = bench.time_peer(peer)

    rate = (a.nbytes + (0 if case.norm else b.nbytes)) / ours / 1e9
    bars = []
    if case.has_bar and bench.backend != "openmp":
        bars.append(judged(theirs / ours, 2))
        if bench.backend == "cuda":
            bars.append(f"of the read rate, {judged(rate / H100_READ_RATE, 0.8)}")
    redone = result.fact("recomputed").integer
    times = milliseconds(ours), f"{rate:.{0 if rate >= 100 else 1}f}", milliseconds(theirs)
    row(name, *times, theirs / ours, redone, "; ".join(bars))


def floor(name: str, bench: Workbench, numbers: Numbers) -> None:
    """What reading the same bytes and waiting for the card take, with no exact rounding."""
    torch = importlib.import_module("torch")
    a, b = (torch.from_dlpack(numbers.array(i, "float32", CUBE, "C").ravel()) for i in (0, 1))
    whole, launch = bench.time_peer(lambda: a @ b), bench.time_peer(lambda: a[:1] + 1)
    print(f"\n- {name}: {whole * 1e3:.3f} ms; a kernel that does nothing: {launch * 1e3:.3f} ms")


def suite(build: Path, backend: str, only: str) -> None:
    bench = Workbench(build, backend, only)
    peer = "PyTorch" if backend == "cuda" else "CuPy" if bench.on_gpu else "NumPy"
    size = "" if bench.on_gpu else "a quarter of "
    title = f"dot, {size}4096 x 360 x 64 over axes 1, 2 unless stated, on {bench.detail}"
    table(title, "Case", "ms", "GB/s", f"{peer}, ms", "Ratio", "Fallbacks", "Bar")
    numbers = Numbers(bench)
    for name, case in cases().items():
        bench.run(name, measure, numbers, case)
    if backend == "cuda":
        bench.run("cuBLAS's dot of the two float32 arrays, as vectors", floor, numbers)
    bench.finish()
