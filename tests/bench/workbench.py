"""One backend beside its peers: CuPy on a GPU, or else NumPy and SciPy, which it resembles."""

import importlib
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from measure import Rows, brief_seconds, judged, milliseconds, require, row
from table import CUDA, Axfold, Value

Work = Callable[[], Any]
Check = Callable[[Value, Any], None]


class Workbench(Rows):
    def __init__(self, build: Path, backend: str, only: str) -> None:
        super().__init__(only)
        self.backend = backend
        self.axfold = Axfold(build, backend)
        self.detail = self.axfold.describe_backend(backend)
        self.on_gpu = backend != "cpu" and importlib.util.find_spec("cupy") is not None
        scipy = "cupyx.scipy" if self.on_gpu else "scipy"
        self.xp: Any = importlib.import_module("cupy" if self.on_gpu else "numpy")
        self.sparse: Any = importlib.import_module(f"{scipy}.sparse")
        self.linalg: Any = importlib.import_module(f"{scipy}.sparse.linalg")
        self.cusparse: Any = importlib.import_module("cupyx.cusparse") if self.on_gpu else None
        self.peer = "CuPy" if self.on_gpu else "SciPy"
        self.random = self.xp.random.default_rng(1)
        self.held: list[Value] = []

    def wait(self) -> None:
        if self.on_gpu:
            self.xp.cuda.Stream.null.synchronize()

    def run(self, name: str, job: Callable[..., None], *arguments: object) -> None:
        super().run(name, job, self, *arguments)
        while self.held:
            self.held.pop().free()

    def place(self, array: Any) -> Any:
        """The array in the backend's memory, until the row ends."""
        self.wait()
        if self.backend != "openmp":
            return array
        self.held.append(self.axfold.copy(array, "openmp"))
        return self.held[-1]

    def record(self, shape: tuple[int, int], form: str, **members: Any) -> dict[str, Any]:
        placed = {name: self.place(array) for name, array in members.items()}
        return {**placed, "shape": [int(extent) for extent in shape], "format": form}

    def operand(self, csr: Any) -> dict[str, Any]:
        """A peer's matrix as Axfold's own results are laid out."""
        indptr = csr.indptr.astype("int64")
        return self.record(csr.shape, "csr", data=csr.data, indices=csr.indices, indptr=indptr)

    def fetch(self, value: Value) -> Any:
        """A copy of one of Axfold's arrays, where the peer can use it."""
        if value.array.device_type != CUDA:
            return self.xp.asarray(self.axfold.to_numpy(value))
        cuda = self.xp.cuda
        shape, dtype, strides = value.array.layout()
        size = int(np.prod(shape)) * dtype.itemsize
        memory = cuda.UnownedMemory(value.array.data, size, None, value.array.device_id)
        pointer = cuda.MemoryPointer(memory, 0)
        copy = self.xp.ndarray(tuple(shape), dtype, pointer, tuple(strides)).copy(order="K")
        self.wait()
        return copy

    def fetch_compressed(self, value: Value) -> list[Any]:
        return [self.fetch(value.member(name)) for name in ("data", "indices", "indptr")]

    def without_zeros(self, data: Any, indices: Any, indptr: Any) -> list[Any]:
        kept = data != 0
        before = self.xp.zeros(len(kept) + 1, "int64")
        before[1:] = self.xp.cumsum(kept)
        return [data[kept], indices[kept], before[indptr]]

    def same_matrix(self, result: Value, peer: Any) -> None:
        ours, theirs = self.fetch_compressed(result), [peer.data, peer.indices, peer.indptr]
        if len(ours[0]) != len(theirs[0]):  # SciPy's sums drop stored zeros
            ours, theirs = self.without_zeros(*ours), self.without_zeros(*theirs)
        for name, a, b in zip(("data", "indices", "indptr"), ours, theirs, strict=True):
            require(a.shape == b.shape and (a == b).all(), f"{name} differs from the peer's")

    def close_to(self, tolerance: float) -> Check:
        """The peers round at every step, so their numbers are only near the right ones."""

        def check(result: Value, peer: Any) -> None:
            ours, theirs = self.fetch(result).ravel(), self.xp.asarray(peer).ravel()
            error = float(abs(ours - theirs).max() / abs(theirs).max())
            require(error <= tolerance, f"it differs from the peer's result by {error:.3g}")

        return check

    def time_peer(self, work: Work) -> float:
        def finished() -> None:
            work()
            self.wait()

        self.wait()
        return brief_seconds(finished)

    def time(self, run: Callable[[], Value]) -> tuple[float, Value]:
        """Axfold's time, and a result that lives until the row ends."""
        self.wait()
        result = run()
        self.held.append(result)
        run().free()  # memory for a second result is then at hand, as it is for the peers
        return brief_seconds(lambda: run().free()), result

    def compare(
        self,
        name: str,
        run: Callable[[], Value],
        peers: dict[str, Work],
        check: Check,
        bars: dict[str, float] | None = None,
    ) -> None:
        """Checks against the first peer, and judges against the fastest. bars is by backend."""
        ours, result = self.time(run)
        times: dict[str, float] = {}
        right = False
        for number, (peer, work) in enumerate(peers.items()):
            with self.guard(f"{name}, beside {peer}"):
                expected = work()
                work()
                times[peer] = self.time_peer(work)
                if number == 0:
                    check(result, expected)
                    right = True
        ratio = min(times.values()) / ours if times else ""
        limit = (bars or {}).get(self.backend)
        verdict = judged(ratio, limit) if limit and isinstance(ratio, float) else ""
        theirs = ", ".join(f"{peer} {milliseconds(time)}" for peer, time in times.items())
        row(name, milliseconds(ours), theirs, ratio, verdict if right else "FAILED")
