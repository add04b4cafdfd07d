"""pulse_design: the two example problems, and a slice over many spins."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from measure import Rows, judged, milliseconds, require, row, table
from table import Axfold, Value, to_value

REAL = 3
POWER = 1e-4
LARGE = 1 << 18

Problem = dict[str, Any]


def real(number: float) -> Value:
    value = to_value(0)
    value.kind, value.real = REAL, number
    return value


def slice_problem(spins: int, steps: int) -> Problem:
    x = np.linspace(-32, 32, spins)
    return {
        "rf": np.zeros(steps),
        "x": x,
        "g": np.full(steps, 2 * math.pi / steps),
        "target": (abs(x) <= 3) * 1j * math.sqrt(0.5),
        "weight": ((abs(x) <= 3) | (abs(x) >= 5)) * (257 / spins),
        "kind": "b",
    }


def inversion_problem() -> Problem:
    return {
        "rf": 0.1 * np.exp(8j * np.linspace(-0.5, 0.5, 64) ** 2),
        "x": np.zeros(99),
        "g": np.zeros(64),
        "b0": np.tile(np.linspace(-0.05, 0.05, 11), 9),
        "b1": np.repeat(np.linspace(0.8, 1.2, 9), 11),
        "target": np.full(99, -1.0),
        "weight": np.ones(99),
        "kind": "mz",
    }


def numpy_profile(p: Problem, rf: np.ndarray, chosen: slice) -> np.ndarray:
    """The hard model, from its definition."""
    x = p["x"][chosen]
    b0, b1 = (p["b0"][chosen], p["b1"][chosen]) if "b0" in p else (0, 1)
    a, b = np.ones(len(x), complex), np.zeros(len(x), complex)
    for pulse, gradient in zip(rf, p["g"], strict=True):
        w, turn = b1 * pulse, np.exp(0.5j * (x * gradient + b0))
        alpha = np.cos(abs(w) / 2) * turn
        beta = 0.5j * w * np.sinc(abs(w) / (2 * math.pi)) / turn
        a, b = alpha * a - beta.conj() * b, beta * a + alpha.conj() * b
    return b if p["kind"] == "b" else abs(a) ** 2 - abs(b) ** 2


def design(name: str, axfold: Axfold, p: Problem, max_iter: int, bar: float | None) -> None:
    """The inputs are on the host, so the time includes bringing them to the backend."""
    axfold.prepare("pulse_design", **p, max_iter=0)().free()
    run = axfold.prepare("pulse_design", **p, power=real(POWER), max_iter=max_iter)
    start = time.perf_counter()
    result = run()
    seconds = time.perf_counter() - start
    rf, cost, profile = (axfold.to_numpy(result.member(n)) for n in ("rf", "cost", "profile"))
    reason = result.member("stop_reason").text.decode()
    result.free()

    chosen = slice(None, None, 1 + len(profile) // 1000)
    require(abs(profile[chosen] - numpy_profile(p, rf, chosen)).max() < 1e-11, "the profile is off")
    twice = (p["weight"] * abs(profile - p["target"]) ** 2).sum() + POWER * (abs(rf) ** 2).sum()
    require(math.isclose(cost[-1], twice / 2, rel_tol=1e-11), "the cost is not that of the pulse")
    iterations = len(cost) - 1
    times = milliseconds(seconds), milliseconds(seconds / iterations)
    verdict = judged(cost[-1], bar, True) if bar else ""
    row(name, iterations, reason, f"{cost[-1]:.10e}", *times, verdict)


def suite(build: Path, backend: str, only: str) -> None:
    axfold, rows = Axfold(build, backend), Rows(only)
    title = f"`pulse_design`, {backend}: {axfold.describe_backend(backend)}; ms"
    table(title, "Design", "Iterations", "Stop", "Cost", "Time", "An iteration", "Bar")
    rows.run("90° slice, 257 spins, 64 steps", design, axfold, slice_problem(257, 64), 500, 8.28e-4)
    rows.run("robust inversion, 99 spins, 64 steps", design, axfold, inversion_problem(), 500, None)
    large = slice_problem(LARGE, 512)
    iterations = 20 if backend == "cuda" else 3
    rows.run(f"90° slice, {LARGE:,} spins, 512 steps", design, axfold, large, iterations, None)
    rows.finish()
