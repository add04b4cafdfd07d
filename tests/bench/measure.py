"""Timing, checking and reporting, for every suite."""

import math
import re
import statistics
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import numpy as np


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median wall time, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def brief_seconds(work: Callable[[], object]) -> float:
    """The same for work that is warm already: 15 runs or 50 ms, whichever is more, within 0.3 s."""
    times: list[float] = []
    while (len(times) < 15 or sum(times) < 0.05) and sum(times) < 0.3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def milliseconds(time_in_seconds: float) -> str:
    digits = 0 if time_in_seconds >= 0.1 else 2 if time_in_seconds >= 0.001 else 3
    return f"{time_in_seconds * 1e3:.{digits}f}"


def geometric_mean(values: Iterable[float]) -> float:
    return statistics.geometric_mean(values)


def row(*cells: object) -> None:
    """A line of a Markdown table. A float is a ratio, an int a rate or a count."""
    texts = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("| " + " | ".join(texts) + " |", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def judged(measured: float, limit: float, at_most: bool = False) -> str:
    holds = measured <= limit if at_most else measured >= limit
    return f"at {'most' if at_most else 'least'} {limit}: {'holds' if holds else 'FALLS SHORT'}"


def bar(name: str, measured: float, limit: float, at_most: bool = False) -> None:
    figure = f"{measured:.0f}" if measured >= 100 else f"{measured:.2f}"
    print(f"- {name}: {figure} ({judged(measured, limit, at_most)})")


class Rows:
    """Picks rows by name, and goes on after one that fails."""

    def __init__(self, only: str) -> None:
        self.only = only
        self.failures = 0

    @contextmanager
    def guard(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failures += 1
            print(f"FAILED: {name}: {error!r}", flush=True)
            traceback.print_exc()

    def run(self, name: str, job: Callable[..., None], *arguments: object) -> None:
        if re.search(self.only, name, re.IGNORECASE):
            with self.guard(name):
                job(name, *arguments)

    def finish(self) -> None:
        if self.failures:
            raise SystemExit(f"{self.failures} failed")


def require(right: object, what: str) -> None:
    if not right:
        raise ArithmeticError(f"WRONG: {what}")


def exact_row_sums(xp: Any, rows: Any) -> list[Fraction]:
    """Peels the terms into integers of 28 bits, whose sums cannot round."""
    totals = [Fraction(0)] * len(rows)
    width = max(1, (1 << 24) // len(rows))
    for start in range(0, rows.shape[1], width):
        rest = rows[:, start : start + width].astype(xp.float64)
        while largest := float(abs(rest).max()):
            unit = 2.0 ** (math.frexp(largest)[1] - 28)
            digits = xp.trunc(rest / unit)
            rest -= digits * unit
            sums = digits.astype(xp.int64).sum(axis=1).tolist()
            totals = [t + s * Fraction(unit) for t, s in zip(totals, sums, strict=True)]
    return totals


def is_nearest(result: np.floating, exact: Fraction) -> bool:
    error = abs(Fraction(float(result)) - exact)
    even = int(result.view(f"u{result.itemsize}")) % 2 == 0
    for toward in (-np.inf, np.inf):
        neighbour = np.nextafter(result, result.dtype.type(toward))
        other = abs(Fraction(float(neighbour)) - exact)
        if other < error or (other == error and not even):
            return False
    return True


def check_sums(xp: Any, x: Any, axes: Sequence[int], result: np.ndarray) -> None:
    """Up to 32 outputs, from the first to the last, must be correctly rounded."""
    chosen = np.unique(np.linspace(0, result.size - 1, 32).astype(np.int64))
    outputs_first = xp.moveaxis(x, list(axes), list(range(-len(axes), 0)))
    picked = [outputs_first[np.unravel_index(i, result.shape)].reshape(-1) for i in chosen]
    rows = xp.stack(picked) if len(picked) > 1 else picked[0][None]
    for i, exact in zip(chosen, exact_row_sums(xp, rows), strict=True):
        if not is_nearest(result.flat[i], exact):
            raise SystemExit(f"WRONG: output {i} of {x.shape} over {axes} is {result.flat[i]!r}")
