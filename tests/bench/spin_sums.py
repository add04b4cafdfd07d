"""spin_accumulate beside a kernel with atomics on a GPU, or else a threaded C loop with libm."""

import ctypes as c
import math
import os
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from measure import judged, milliseconds, require, row, table
from table import Value
from workbench import Check, Workbench

SPINS = {"cuda": 1 << 20, "openmp": 1 << 18, "cpu": 1 << 14}
STEPS = 1024

ATOMIC_KERNEL = """
extern "C" __global__ void spins(const double *x, const double *af, long long spins,
                                 const double *g, double z, int steps, double *d) {
    long long j = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    double position = j < spins ? x[j] : 0.0, f = j < spins ? af[j] : 0.0, r = 1.0;
    for (int t = steps - 1; t >= 0; t--) {
        double sine, cosine;
        sincos(position * g[t] / 2, &sine, &cosine);
        f *= cosine;
        r *= z;
        double term = f * r;
        r *= sine;
        for (int apart = 16; apart > 0; apart /= 2) {
            term += __shfl_down_sync(0xffffffff, term, apart);
        }
        if (threadIdx.x % 32 == 0) {
            atomicAdd(d + t, term);
        }
    }
}
"""


class Problem(NamedTuple):
    """z makes up for the sines and af for the cosines, so that no row times zeros."""

    x: Any
    af: Any
    g: Any
    z: float


def between(b: Workbench, low: float, high: float, count: int) -> Any:
    return low + (high - low) * b.random.random(count)


def scattered(b: Workbench, spins: int, steps: int) -> Problem:
    """Angles of many radians. The terms of a step differ by factors of 2^100 and more."""
    af = between(b, 0.5, 1, spins) * 2.0 ** (steps * 3 // 4)
    return Problem(between(b, 1, 8, spins), af, between(b, -8, 8, steps), 2.0)


def clustered(b: Workbench, spins: int, steps: int, angle: float) -> Problem:
    """Angles close to one whose cosine is near 1 or -1, which lasts for thousands of steps."""
    x, g = between(b, 0.999, 1.001, spins), between(b, 1.999, 2.001, steps) * angle
    return Problem(x, between(b, 0.5, 1, spins), g, 1 / math.sin(angle))


@cache
def plain_loop() -> Any:
    flags = ["-O3", "-march=native", "-fopenmp", "-foffload=disable", "-shared", "-fPIC"]
    source = Path(__file__).with_name("plain_spins.c")
    with tempfile.TemporaryDirectory() as folder:
        built = f"{folder}/plain_spins.so"
        compiler = os.environ.get("CC", "gcc")
        subprocess.run([compiler, *flags, source, "-o", built, "-lm"], check=True)
        loop = c.CDLL(built).plain_spins
    array = np.ctypeslib.ndpointer(np.float64)
    loop.argtypes = (array, array, c.c_int64, array, c.c_double, c.c_int64, array)
    return loop


def peer(b: Workbench, p: Problem) -> Callable[[], Any]:
    spins, steps = len(p.x), len(p.g)
    kernel = b.xp.RawKernel(ATOMIC_KERNEL, "spins") if b.on_gpu else plain_loop()

    def work() -> Any:
        d = b.xp.zeros(steps)
        if b.on_gpu:
            arguments = (p.x, p.af, np.int64(spins), p.g, np.float64(p.z), np.int32(steps), d)
            kernel((-(-spins // 256),), (256,), arguments)
        else:
            kernel(p.x, p.af, spins, p.g, p.z, steps, d)
        return d

    return work


def prepare(b: Workbench, p: Problem) -> Callable[[], Value]:
    placed = {"x": b.place(p.x), "af": b.place(p.af), "g": b.place(p.g)}
    return b.axfold.prepare("spin_accumulate", **placed, z=np.array(p.z))


def require_close(ours: Any, theirs: Any) -> None:
    """Step by step, as their sizes differ so much."""
    require(abs(theirs).min() > 1e-250, "the terms underflow")
    error = float((abs(ours - theirs) / abs(theirs)).max())
    require(error <= 1e-7, f"a step differs from the peer's by {error:.3g}")


def close(b: Workbench) -> Check:
    return lambda result, theirs: require_close(b.fetch(result), theirs)


def beside_peer(name: str, b: Workbench, spins: int, steps: int, angle: float, bar: bool) -> None:
    p = clustered(b, spins, steps, angle) if angle else scattered(b, spins, steps)
    peers = {"`atomicAdd`" if b.on_gpu else "C with libm": peer(b, p)}
    b.compare(name, prepare(b, p), peers, close(b), {"cuda": 1.1, "cpu": 3} if bar else None)


def complex_factors(name: str, b: Workbench, spins: int) -> None:
    """Phases that all spins share only turn the real sums."""
    p = scattered(b, spins, STEPS)
    phase = complex(0.6, 0.8)
    placed = {"x": b.place(p.x), "af": b.place(p.af * phase), "g": b.place(p.g)}
    time, result = b.time(b.axfold.prepare("spin_accumulate", **placed, z=np.array(p.z * phase)))
    turned = b.xp.asarray(phase ** np.arange(STEPS + 1, 1, -1))
    require_close(b.fetch(result), peer(b, p)() * turned)
    row(name, milliseconds(time), "", "", "")


def symmetric(name: str, b: Workbench, spins: int, every_step: bool) -> None:
    """Spins at -x cancel every other step; those with -af cancel all."""
    p = scattered(b, spins, STEPS)
    usual, _ = b.time(prepare(b, p))
    half = p._replace(x=p.x[: spins // 2], af=p.af[: spins // 2])
    x = b.xp.concatenate([half.x, half.x if every_step else -half.x])
    af = b.xp.concatenate([half.af, -half.af if every_step else half.af])
    order = b.xp.argsort(b.random.random(spins))
    time, result = b.time(prepare(b, p._replace(x=x[order], af=af[order])))
    b.wait()
    b.held.append(prepare(b, half)())
    expected = 2 * b.fetch(b.held[-1])
    expected[:: 1 if every_step else 2] = 0
    require((b.fetch(result) == expected).all(), "the sums are not 0, or twice those of a half")
    beside = f"usual spins {milliseconds(usual)}"
    row(name, milliseconds(time), beside, usual / time, f"time {judged(time / usual, 5, True)}")


def many_spins(name: str, b: Workbench, spins: int, steps: int) -> None:
    """Watches the card's free memory, so it has to run before any is pooled."""
    b.wait()
    before = lowest = b.xp.cuda.runtime.memGetInfo()[0]
    p = clustered(b, spins, steps, math.pi + 0.3)
    run = prepare(b, p)
    b.xp.get_default_memory_pool().free_all_blocks()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        while not wait([running], 0.002).done:
            lowest = min(lowest, b.xp.cuda.runtime.memGetInfo()[0])
        running.result().free()
    beside_time = b.time_peer(peer(b, p))
    time, result = b.time(run)
    require_close(b.fetch(result), peer(b, p)())
    used = (before - lowest) / 2**30
    verdict = f"{used:.2f} GiB with the inputs, {judged(used, 2, True)}"
    theirs = f"`atomicAdd` {milliseconds(beside_time)}"
    row(name, milliseconds(time), theirs, beside_time / time, verdict)


def suite(build: Path, backend: str, only: str) -> None:
    b = Workbench(build, backend, only)
    spins = SPINS[backend if b.on_gpu else "cpu"]
    table(f"`spin_accumulate`, {backend}: {b.detail}; ms", "Job", "Axfold", "Peer", "Ratio", "Bar")
    if backend == "cuda" and b.on_gpu:
        b.run(f"{1 << 24:,} spins, 4096 steps", many_spins, 1 << 24, 4096)
    size = f"{spins:,} spins, {STEPS} steps"
    b.run(f"{size}, large angles", beside_peer, spins, STEPS, 0, True)
    b.run(f"{size}, small angles", beside_peer, spins, STEPS, 0.3, True)
    b.run(f"{size}, complex `af` and `z`", complex_factors, spins)
    b.run(f"{size}, every other step cancels", symmetric, spins, False)
    b.run(f"{size}, every step cancels", symmetric, spins, True)
    b.run(f"{16 * spins:,} spins, 16 steps", beside_peer, 16 * spins, 16, 0, False)
    b.run("1000 spins, 4096 steps", beside_peer, 1000, 4096, math.pi + 0.3, False)
    b.finish()
