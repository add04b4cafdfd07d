"""bloch_simulate and bloch_gradient beside array operations, and on the CPU beside SigPy."""

import importlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from measure import judged, milliseconds, require, row, table
from table import Value
from workbench import Workbench

STEPS = 512


class Problem(NamedTuple):
    """rf [C, Nt] and g [Nt, D] are on the host. Without b1, all spins see the same RF."""

    rf: np.ndarray
    g: np.ndarray
    x: Any
    b0: Any
    b1: Any
    aux_a: Any
    aux_b: Any
    model: str


def draw(b: Workbench, spins: int, steps: int, model: str, dims: int, coils: int) -> Problem:
    """No coils stands for one without a map. Spins precess by up to a few radians a step."""

    def pairs(random: Any, *shape: int) -> Any:
        return random.standard_normal(shape) + 1j * random.standard_normal(shape)

    host = np.random.default_rng(2)
    rf, g = 0.05 * pairs(host, max(coils, 1), steps), host.uniform(-0.1, 0.1, (steps, dims))
    x = 64 * b.random.random((spins, dims)) - 32
    b0 = 0.1 * b.random.random(spins) if coils else None
    b1 = pairs(b.random, spins, coils) / coils if coils else None
    return Problem(rf, g, x, b0, b1, pairs(b.random, spins), pairs(b.random, spins), model)


def prepare(b: Workbench, p: Problem, gradient: bool) -> Callable[[], Value]:
    names = ("x", "b0", "b1", "aux_a", "aux_b")[: 5 if gradient else 3]
    placed = {name: b.place(getattr(p, name)) for name in names if getattr(p, name) is not None}
    operation = "bloch_gradient" if gradient else "bloch_simulate"
    return b.axfold.prepare(operation, rf=p.rf, g=p.g, model=p.model, **placed)


class ArrayPeer:
    """The definition in NumPy or CuPy operations. What all spins share is done on the host."""

    def __init__(self, xp: Any, p: Problem) -> None:
        self.xp, self.p, self.hard = xp, p, p.model == "hard"
        self.x = [column.copy() for column in p.x.T]
        self.b1 = [] if p.b1 is None else [column.copy() for column in p.b1.T]

    def rotation(self, t: int) -> tuple[Any, ...]:
        p = self.p
        theta = self.x[0] * p.g[t, 0]
        for x, g in zip(self.x[1:], p.g[t, 1:], strict=True):
            theta += x * g
        if p.b0 is not None:
            theta += p.b0
        w = self.b1[0] * p.rf[0, t] if self.b1 else p.rf[0, t]
        for b1, rf in zip(self.b1[1:], p.rf[1:, t], strict=True):
            w += b1 * rf
        xp = np if self.hard and not self.b1 else self.xp
        phi = abs(w) if self.hard else xp.hypot(abs(w), theta)
        c, s = xp.cos(phi * 0.5), xp.sin(phi * 0.5) / phi
        if self.hard:
            phase = self.xp.exp(theta * 0.5j)
            return phase * c, phase.conj() * (w * s * 1j), w, theta, phi, c, s, phase
        return c - theta * s * 1j, s * w * -1j, w, theta, phi, c, s, None

    def simulate(self) -> tuple[Any, Any]:
        a, b = self.xp.ones(len(self.p.x), complex), self.xp.zeros(len(self.p.x), complex)
        for t in range(len(self.p.g)):
            alpha, beta, *_ = self.rotation(t)
            a, b = alpha * a - beta.conj() * b, beta * a + alpha.conj() * b
        return a, b

    def gradient(self) -> tuple[Any, Any]:
        (a, b), la, lb = self.simulate(), self.p.aux_a, self.p.aux_b
        grad_rf, grad_g = self.xp.empty(self.p.rf.shape, complex), self.xp.empty(self.p.g.shape)
        conjugates = [b1.conj() for b1 in self.b1]
        for t in reversed(range(len(self.p.g))):
            alpha, beta, w, theta, phi, c, s, phase = self.rotation(t)
            alpha_bar, beta_bar = alpha.conj(), beta.conj()
            a, b = alpha_bar * a + beta_bar * b, alpha * b - beta * a
            b_bar = b.conj()
            on_alpha, on_beta = la.conj() * a + lb * b_bar, lb.conj() * a - la * b_bar
            q = (c * 0.5 - s) / (phi * phi)
            if self.hard:
                by_theta = (on_beta * beta - on_alpha * alpha).imag * 0.5
                on_w = on_beta * phase.conj() * 1j
                growth = (on_w * w).real * q - (on_alpha * phase).real * (s * 0.5)
            else:
                on_w = on_beta * -1j
                growth = (theta * on_alpha.imag + (on_w * w).real) * q - on_alpha.real * s * 0.5
                by_theta = growth * theta + s * on_alpha.imag
            by_w = growth * w + on_w.conj() * s
            for coil, terms in enumerate([by_w * b1 for b1 in conjugates] or [by_w]):
                grad_rf[coil, t] = terms.sum()
            for axis, x in enumerate(self.x):
                grad_g[t, axis] = (x * by_theta).sum()
            la, lb = alpha_bar * la + beta_bar * lb, alpha * lb - beta * la
        return grad_rf, grad_g


def once(b: Workbench, work: Callable[[], Any]) -> tuple[float, Any]:
    """The peers take so long that one run will do."""
    b.wait()
    start = time.perf_counter()
    result = work()
    b.wait()
    return time.perf_counter() - start, result


def error_of(b: Workbench, result: Value, names: tuple[str, str], expected: Any) -> float:
    errors = []
    for name, theirs in zip(names, expected, strict=True):
        ours = b.fetch(result.member(name)).reshape(theirs.shape)
        errors.append(float(abs(ours - theirs).max()) / max(float(abs(theirs).max()), 1))
    require(all(error <= 1e-12 for error in errors), f"{names} differ by {errors}")
    return max(errors)


def beside_arrays(name: str, b: Workbench, gradient: bool, bar: bool, *shape: Any) -> None:
    p = draw(b, *shape)
    ours, result = b.time(prepare(b, p, gradient))
    work = ArrayPeer.gradient if gradient else ArrayPeer.simulate
    work(ArrayPeer(b.xp, p._replace(rf=p.rf[:, :2], g=p.g[:2])))
    peer = ArrayPeer(b.xp, p)
    theirs, expected = once(b, lambda: work(peer))
    error = error_of(b, result, ("grad_rf", "grad_g") if gradient else ("a", "b"), expected)
    verdict = judged(theirs / ours, 20) if bar and b.on_gpu and b.backend == "cuda" else ""
    beside = f"{'CuPy' if b.on_gpu else 'NumPy'} {milliseconds(theirs)}"
    row(name, milliseconds(ours), beside, theirs / ours, f"{error:.0e}", verdict)


def beside_sigpy(name: str, b: Workbench, spins: int, model: str, dims: int) -> None:
    """SigPy's deriv linearises each step, so only its time is compared."""
    sigpy = importlib.import_module("sigpy.mri.rf")
    p = draw(b, spins, STEPS, model, dims, 0)
    ours, result = b.time(prepare(b, p, False))
    if model == "hard":
        ours += b.time(prepare(b, p, True))[0]
        plain = (p.rf[0], p.x, p.g) if dims > 1 else (p.rf[0], p.x[:, 0], p.g[:, 0])
        theirs, expected = once(b, lambda: sigpy.optcont.blochsim(*plain))
        theirs += once(b, lambda: sigpy.optcont.deriv(*plain, None, p.aux_b, *expected))[0]
        peer, verdict = "`blochsim` and `deriv`", judged(theirs / ours, 5)
    else:
        theirs, expected = once(b, lambda: sigpy.sim.abrm_nd(p.rf[0], p.x, p.g))
        peer, verdict = "`abrm_nd`", ""
    error = error_of(b, result, ("a", "b"), expected)
    beside = f"{peer} {milliseconds(theirs)}"
    row(name, milliseconds(ours), beside, theirs / ours, f"{error:.0e}", verdict)


def suite(build: Path, backend: str, only: str) -> None:
    b = Workbench(build, backend, only)
    title = f"Bloch, {STEPS} steps, {backend}: {b.detail}; ms"
    table(title, "Job", "Axfold", "Peer", "Ratio", "Difference", "Bar")
    if backend == "cpu":
        for spins, dims in ((4096, 1), (4096, 3), (32768, 1)):
            name = f"Simulate and gradient, {spins:,} spins, {dims}D"
            b.run(name, beside_sigpy, spins, "hard", dims)
        b.run("Simulate, 4,096 spins, simultaneous, 2D", beside_sigpy, 4096, "simultaneous", 2)
    spins = 1 << 18 if b.on_gpu else 4096
    kinds = {
        "1D": ("hard", 1, 0),
        "simultaneous, 1D": ("simultaneous", 1, 0),
        "3D, B0 and B1 maps": ("hard", 3, 1),
        "2D, 8 coils": ("hard", 2, 8),
    }
    b.run(f"Simulate, {spins:,} spins, 1D", beside_arrays, False, False, spins, STEPS, *kinds["1D"])
    for kind, shape in kinds.items():
        b.run(f"Gradient, {spins:,} spins, {kind}", beside_arrays, True, True, spins, STEPS, *shape)
    b.run("Gradient, 257 spins, 1D", beside_arrays, True, False, 257, STEPS, *kinds["1D"])
    b.finish()
