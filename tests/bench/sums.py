"""Sums of resident arrays, on each backend beside its peers. Rates count input and output bytes."""

import importlib
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import plain
from measure import bar, check_sums, geometric_mean, row, seconds, table
from table import OPENMP, Axfold, Value

Shape = tuple[int, ...]

SHAPES: list[tuple[Shape, Shape]] = [
    ((1 << 29,), (0,)),
    ((364, 360, 4096), (0, 1)),
    ((4096, 360, 364), (1, 2)),
    ((360, 4096, 364), (0, 2)),
    ((364, 4096, 360), (1,)),
    ((1 << 27, 3), (0,)),
    ((1 << 27, 3), (1,)),
    ((3, 1 << 27), (0,)),
    ((16384, 32768), (0,)),
    ((16384, 32768), (1,)),
    ((64, 64, 64, 64, 32), (0, 2, 4)),
]
TYPES = ("float32", "float64")


def label(numbers: Sequence[int]) -> str:
    return ", ".join(f"2^{n.bit_length() - 1}" if n >= 1 << 20 else str(n) for n in numbers)


def normal_arrays(
    xp: Any, dtype: str, shapes: list[tuple[Shape, Shape]]
) -> Iterator[tuple[Any, Shape]]:
    size = max(math.prod(shape) for shape, _ in shapes)
    numbers = xp.random.default_rng(1).standard_normal(size, dtype=xp.dtype(dtype).type)
    for shape, axes in shapes:
        yield numbers[: math.prod(shape)].reshape(shape), axes


def rate(x: Any, axes: Shape, work: Callable[[], object], repeats: int) -> float:
    outputs = x.size // math.prod(x.shape[axis] for axis in axes)
    return float((x.size + outputs) * x.itemsize / seconds(work, repeats) / 1e9)


def checked_rate(
    axfold: Axfold, run: Callable[[], Value], xp: Any, x: Any, axes: Shape, repeats: int = 15
) -> tuple[float, int]:
    """Axfold's rate, and the number of outputs that took the fallback."""
    result = run()
    check_sums(xp, x, axes, axfold.to_numpy(result))
    recomputed = result.fact("recomputed").integer
    result.free()
    return rate(x, axes, lambda: run().free(), repeats), recomputed


def cuda(build: Path) -> None:
    cp, torch = importlib.import_module("cupy"), importlib.import_module("torch")
    axfold = Axfold(build, "cuda")

    def peer_rate(x: Any, axes: Shape, work: Callable[[], object]) -> float:
        def finished() -> None:
            work()
            cp.cuda.Stream.null.synchronize()

        slow = seconds(finished, 1) > 0.02
        return rate(x, axes, finished, 1 if slow else 15)

    title = f"CUDA on {axfold.describe_backend('cuda')}, GB/s"
    peers = (f"PyTorch {torch.__version__}", f"CuPy {cp.__version__}")
    table(title, "Type", "Shape", "Axes", "Axfold", *peers, "Ratio", "Fallbacks")
    ratios = []
    for dtype in TYPES:
        for x, axes in normal_arrays(cp, dtype, SHAPES):
            ours, redone = checked_rate(axfold, axfold.prepare("sum", x=x, axes=axes), cp, x, axes)
            works = (partial(torch.from_dlpack(x).sum, axes), partial(x.sum, axes))
            theirs = [peer_rate(x, axes, work) for work in works]
            ratios.append(ours / max(theirs))
            rates = [round(r) for r in (ours, *theirs)]
            row(dtype, label(x.shape), label(axes), *rates, ratios[-1], redone)
    print()
    bar("Geometric mean against the faster peer", geometric_mean(ratios), 1.0)
    bar("Worst case against the faster peer", min(ratios), 0.85)

    for dtype in TYPES:
        # A wide range that cancels, but for one small row, defeats every enclosure.
        x, axes = next(normal_arrays(cp, dtype, [((131072, 4096), (0,))]))
        x *= cp.exp2(cp.random.default_rng(2).integers(-100, 100, x.shape).astype(dtype))
        x[65536:] = -x[:65536]
        x[0], x[65536] = cp.arange(4096) * 2.0**-100, 0
        ours, redone = checked_rate(axfold, axfold.prepare("sum", x=x, axes=axes), cp, x, axes)
        if redone != 4096:
            raise SystemExit(f"only {redone} of 4096 outputs took the fallback")
        bar(f"131072, 4096 over axis 0, {dtype}, every output in the fallback, GB/s", ours, 900)

    x, axes = next(normal_arrays(cp, "float32", [(((1 << 30) + 1,), (0,))]))
    x = cp.concatenate([x * scale for scale in (1, 3, -5, 7)])
    ours, _ = checked_rate(axfold, axfold.prepare("sum", x=x), cp, x, axes)
    print(f"- {x.size:,} float32 elements: right, at {ours:.0f} GB/s")


def openmp(build: Path) -> None:
    axfold = Axfold(build, "openmp")
    try:
        xp = importlib.import_module("cupy")  # only to make and check the data quickly
    except ImportError:
        xp = np
    table(f"OpenMP: {axfold.describe_backend('openmp')}, GB/s", "Type", "Shape", "Axes", "Axfold")
    rates: dict[str, list[float]] = {dtype: [] for dtype in TYPES}
    for dtype in TYPES:
        for x, axes in normal_arrays(xp, dtype, SHAPES[:5]):
            resident = axfold.copy(x, "openmp")
            run = axfold.prepare("sum", x=resident, axes=axes)
            result = run()
            if result.array.device_type != OPENMP:
                raise SystemExit("the OpenMP backend did not run on a device")
            result.free()
            rates[dtype].append(checked_rate(axfold, run, xp, x, axes)[0])
            resident.free()
            row(dtype, label(x.shape), label(axes), round(rates[dtype][-1]))
    print()
    bar("Geometric mean, float32, GB/s", geometric_mean(rates["float32"]), 600)
    bar("Geometric mean, float64, GB/s", geometric_mean(rates["float64"]), 1000)


def quartered(shape: Shape) -> Shape:
    first = next(i for i, extent in enumerate(shape) if extent >= 64)
    return tuple(extent // 4 if i == first else extent for i, extent in enumerate(shape))


def cpu(build: Path) -> None:
    threads = len(os.sched_getaffinity(0))
    few = threads <= 2
    axfold = Axfold(build, "cpu", threads)
    peers = ["Plain", "Ratio", *([f"NumPy {np.__version__}", "Ratio"] if few else [])]
    table(f"CPU, {axfold.describe_backend('cpu')}, GB/s", "Type", "Shape", "Axes", "Axfold", *peers)
    against_plain: dict[str, list[float]] = {dtype: [] for dtype in TYPES}
    against_numpy = []
    for dtype in TYPES:
        for x, axes in normal_arrays(np, dtype, [(quartered(s), axes) for s, axes in SHAPES]):
            # All write into the same touched buffer, so that none is timed on page faults.
            out = np.ones([n for i, n in enumerate(x.shape) if i not in axes], dtype)
            run = axfold.prepare("sum", out, x=x, axes=axes)
            ours, _ = checked_rate(axfold, run, np, x, axes)
            exact = out.copy()
            theirs = rate(x, axes, plain.prepare(x, axes, out, threads), 15)
            if not np.allclose(out, exact, atol=1e-3 * math.sqrt(x.size / out.size)):
                raise SystemExit(f"the plain sum of {x.shape} over {axes} is not a sum")
            time.sleep(0.05)  # its threads spin for a while
            against_plain[dtype].append(ours / theirs)
            cells = [f"{ours:.1f}", f"{theirs:.1f}", ours / theirs]
            if few:
                theirs = rate(x, axes, partial(np.sum, x, axes, out=out), 3)
                against_numpy.append(ours / theirs)
                cells += [f"{theirs:.1f}", ours / theirs]
            row(dtype, label(x.shape), label(axes), *cells)
    print()
    for dtype, limit in zip(TYPES, (0.8, 0.55 if few else 0.75), strict=True):
        mean = geometric_mean(against_plain[dtype])
        bar(f"Geometric mean against the plain sum, {dtype}", mean, limit)
    if few:
        bar("Geometric mean against NumPy, both types", geometric_mean(against_numpy), 1.5)
