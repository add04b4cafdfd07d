"""Partial states of a file beside its plain sum, and their merge, from start to exit."""

import tempfile
from pathlib import Path

import h5py
import numpy as np
from files import output_of
from measure import bar, check_sums, milliseconds, require, row, seconds, table


def timed(command: list[object], out: Path) -> float:
    def run() -> None:
        out.unlink(missing_ok=True)
        output_of(*command, "-o", f"{out}:/s")

    return seconds(run, 7)


def compare(axfold: Path, folder: Path, x: np.ndarray, axis: int) -> float:
    file, plain, state, merged = (folder / f"{name}.h5" for name in ("x", "sum", "state", "merged"))
    with h5py.File(file, "w") as written:
        written["x"] = x
    command: list[object] = [axfold, "sum", f"x={file}:/x", f"axes={axis}"]
    whole = timed(command, plain)
    partial = timed([*command, "partial=true"], state)
    merging = timed([axfold, "merge", f"parts={state}:/s"], merged)
    with h5py.File(plain) as one, h5py.File(merged) as other:
        check_sums(np, x, (axis,), other["s"][()])
        require(one["s"][()].tobytes() == other["s"][()].tobytes(), "the merged sums")
    name = f"{x.dtype} {x.shape[0]} x {x.shape[1]}, axis {axis}"
    times = [milliseconds(time) for time in (whole, partial, merging)]
    row(name, times[0], times[1], partial / whole, times[2], state.stat().st_size // 1024)
    return partial / whole


def suite(build: Path) -> None:
    columns = ("`sum`", "With `partial`", "Ratio", "`merge`", "State, KiB")
    table("Partial sums of a 1 GiB file, warm cache, ms", "Data", *columns)
    random = np.random.default_rng(1)
    ratios = []
    with tempfile.TemporaryDirectory(dir=build) as name:
        axfold, folder = build / "bin" / "axfold", Path(name)
        for dtype in (np.float32, np.float64):
            x = random.standard_normal((1 << 30) // np.dtype(dtype).itemsize, dtype=dtype)
            ratios.append(compare(axfold, folder, x.reshape(-1, 4096), 0))
            ratios.append(compare(axfold, folder, x.reshape(4096, -1), 1))
    print()
    bar("`partial=true` against the plain sum, at worst", max(ratios), 1.5, at_most=True)
