"""Times Axfold beside its peers, checks its results, and prints Markdown tables of ratios."""

import argparse
import importlib.util
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import files
import sums

SUITES: dict[str, Callable[[Path], None]] = {
    "cpu": sums.cpu,
    "cuda": sums.cuda,
    "openmp": sums.openmp,
    "files": files.files,
}
PEERS = {"cuda": ("torch", "cupy")}


def obstacle(suite: str, build: Path) -> str | None:
    if suite in ("cuda", "openmp"):
        command = [str(build / "bin" / "axfold"), "devices", "--json"]
        listed = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        backend = next(entry for entry in listed["backends"] if entry["name"] == suite)
        if not backend["on_device"]:
            return str(backend["detail"])
    missing = [name for name in PEERS.get(suite, ()) if not importlib.util.find_spec(name)]
    return f"its peers are not installed: {', '.join(missing)}" if missing else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", choices=SUITES, help="default: all that can run here")
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    if arguments.suite:
        SUITES[arguments.suite](build)
        return 0

    # A process each: PyTorch brings an OpenMP runtime of its own, which cannot offload.
    status = 0
    for suite in SUITES:
        if why := obstacle(suite, build):
            print(f"\nSkipped {suite}: {why}", flush=True)
        else:
            command = [sys.executable, __file__, suite, "--build", str(build)]
            status |= subprocess.run(command, check=False).returncode != 0
    return status


if __name__ == "__main__":
    sys.exit(main())
