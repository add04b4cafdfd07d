"""The command on files, from start to exit, beside Python with h5py."""

import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from measure import bar, check_sums, row, seconds, table

WITH_H5PY = "import sys, h5py; print(h5py.File(sys.argv[1])['x'][()].sum(axis=0)[0])"
# From a small process, since a child's peak starts at the size of its parent.
WITH_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def compare(name: str, axfold: list[object], file: Path, repeats: int) -> float:
    ours = seconds(lambda: output_of(*axfold), repeats)
    theirs = seconds(lambda: output_of(sys.executable, "-c", WITH_H5PY, file), repeats)
    row(name, round(ours * 1e3), round(theirs * 1e3), theirs / ours)
    return theirs / ours


def files(build: Path) -> None:
    table("Files, warm cache, ms", "Sum over axis 0", "Axfold", f"h5py {h5py.__version__}", "Ratio")
    with tempfile.TemporaryDirectory(dir=build) as folder:
        file, out = Path(folder, "x.h5"), Path(folder, "out.h5")
        command: list[object] = [build / "bin" / "axfold", "sum", f"x={file}:/x", "axes=0"]
        with h5py.File(file, "w") as written:
            written["x"] = np.arange(24.0).reshape(12, 2)
        if output_of(*command).replace(" ", "").replace(".0", "").strip() != "[132,144]":
            raise SystemExit("WRONG: the sum of the tiny file")
        tiny = compare("24 numbers", command, file, 15)

        x = np.random.default_rng(1).standard_normal((131072, 4096), dtype=np.float32)
        command += ["--backend", "cpu", "--memory", "64MiB"]
        peaks = []
        for name, chunks in (("contiguous", None), ("chunked", (256, 1024))):
            with h5py.File(file, "w") as written:
                written.create_dataset("x", data=x, chunks=chunks)
            compare(f"2 GiB float32, {name}, `--memory 64MiB`", command, file, 3)
            peak = output_of(sys.executable, "-c", WITH_PEAK, *command, "-o", f"{out}:/sum")
            peaks.append(int(peak) / 1024)
            with h5py.File(out) as result:
                check_sums(np, x, (0,), result["sum"][()])
    print()
    bar("A tiny file against Python with h5py", tiny, 4)
    bar("Peak resident memory on 2 GiB with `--memory 64MiB`, MiB", max(peaks), 200, at_most=True)
