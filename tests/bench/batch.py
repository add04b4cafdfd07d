"""A batch of 1,000 small files, beside a Python loop that syncs and renames its outputs too."""

import json
import os
import resource
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
from files import output_of
from measure import Rows, bar, check_sums, milliseconds, require, row, table

FILES = 1000
SHAPE = (64, 256)
ROUNDS = 9
FLOW = "steps:\n- op: sum\n  x: ${input}:/x\n  axes: 0\n  output: ${stem}.h5:/s\n"


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def python_loop(inputs: list[Path], out: Path) -> None:
    out.mkdir()
    for file in inputs:
        with h5py.File(file) as source:
            sums = source["x"][()].sum(axis=0)
        temporary = out / f".{file.name}"
        with h5py.File(temporary, "w") as target:
            target["s"] = sums
        sync(temporary)
        temporary.rename(out / file.name)
        sync(out)


def processor_seconds() -> float:
    both = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in both)


def timed(work: Callable[..., object], *arguments: object) -> tuple[float, float]:
    """The wall and processor times."""
    os.sync()
    start, used = time.perf_counter(), processor_seconds()
    work(*arguments)
    return time.perf_counter() - start, processor_seconds() - used


def compare(name: str, axfold: Path, backend: str, parent: Path) -> None:
    table(f"{FILES:,} files of 64 KiB {name}, ms", "Run", "Wall", "Processor", "Python / this")
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        folder = Path(scratch)
        flow, listed = folder / "flow.yaml", folder / "list"
        inputs = [folder / f"run{i}.h5" for i in range(FILES)]
        data = np.random.default_rng(1).standard_normal((FILES, *SHAPE), dtype=np.float32)
        for file, x in zip(inputs, data, strict=True):
            with h5py.File(file, "w") as written:
                written["x"] = x
        flow.write_text(FLOW)
        listed.write_text("".join(f"{file}\n" for file in inputs))
        command = [axfold, "batch", flow, "--list", listed, "--backend", backend, "--out"]

        # The runs take turns, as the machine's speed drifts. Nothing is deleted between them, since
        # ext4 is slow to create files just after that.
        rounds = []
        for number in range(ROUNDS):
            theirs, out, copy = (folder / f"{use}{number}" for use in ("python", "out", "copy"))
            times = {"Python with h5py": timed(python_loop, inputs, theirs)}
            times["`axfold batch`"] = timed(output_of, *command, out)
            times["Again, with nothing to do"] = timed(output_of, *command, out)
            # A copy has no seals that fit, as on a file system that cannot hold them.
            shutil.copytree(out, copy)
            times["The same without seals"] = timed(output_of, *command, copy)
            rounds.append(list(times.values()))
        require(json.loads(output_of(*command, out, "--json"))["up_to_date"] == FILES, "the rerun")
        for i in range(0, FILES, 37):
            with h5py.File(out / inputs[i].name) as result:
                check_sums(np, data[i], (0,), result["s"][()])

    walls, processor = np.moveaxis(np.array(rounds), 2, 0)
    ratios = walls[:, :1] / walls
    for i, run in enumerate(times):
        wall, used, ratio = (float(np.median(each[:, i])) for each in (walls, processor, ratios))
        row(run, milliseconds(wall), milliseconds(used), ratio)
    print(f"\n- The rounds' ratios: {ratios[:, 1].min():.2f} to {ratios[:, 1].max():.2f}")
    bar("Against the Python loop", float(np.median(ratios[:, 1])), 2)
    share = float(np.median(walls[:, 2] / walls[:, 1]))
    bar("A rerun's share of the first run's time", share, 0.1, at_most=True)


def suite(build: Path, backend: str, only: str) -> None:
    rows = Rows(only)
    for name, parent in (("on disk", build), ("in memory", Path("/dev/shm"))):
        rows.run(name, compare, build / "bin" / "axfold", backend, parent)
    rows.finish()
