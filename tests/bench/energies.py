"""Heisenberg rings through xxz_hamiltonian, hermitian_expand and lanczos on one backend."""

import time
from pathlib import Path
from typing import Any

from measure import Rows, milliseconds, require, row, table
from table import Axfold, Value

# The lowest levels, by sites: from diagonalisation, and from 24 on the Bethe equations.
LEVELS = {
    8: [-3.651093408937, -3.128419063845],
    9: [-3.797299783937, -3.797299783937, -2.936140661635],
    12: [-5.387390917445, -5.031543403742, -4.777389333701, -4.569374410805, -4.569374410805],
    16: [-7.142296360617, -6.872106678366],
    20: [-8.904386529876, -8.686440986187],
    24: [-10.670014516537],
    26: [-11.553638852185],
    28: [-12.437647541545],
    30: [-13.321963059165],
    32: [-14.206527438950],
}


def ring(name: str, axfold: Axfold, sites: int) -> None:
    times = []

    def step(operation: str, used: Value | None, **arguments: Any) -> Value:
        """Releases the result that it has used, as a workflow does."""
        start = time.perf_counter()
        try:
            result = axfold.prepare(operation, **arguments)()
            times.append(milliseconds(time.perf_counter() - start))
        finally:
            if used is not None:
                used.free()
        return result

    upper = step("xxz_hamiltonian", None, lattice=f"ring:{sites}")
    whole = step("hermitian_expand", upper, cols=upper.member("cols"), vals=upper.member("vals"))
    rows = whole.member("indptr").array.shape[0] - 1
    entries = whole.member("data").array.shape[0]
    found = step("lanczos", whole, matrix=whole, k=len(LEVELS[sites]))
    levels, residuals, iterations = (
        axfold.to_numpy(found.member(member)) for member in ("values", "residuals", "iterations")
    )
    found.free()
    error = abs(levels - LEVELS[sites]).max()
    accuracy = (f"{levels[0]:.12f}", f"{error:.1e}", f"{residuals.max():.1e}")
    row(name, f"{rows:,}", f"{entries:,}", len(levels), *times, iterations.sum(), *accuracy)
    require(error <= 1e-9, f"the levels are {levels.tolist()}")


def suite(build: Path, backend: str, up_to: int, only: str) -> None:
    axfold = Axfold(build, backend)
    detail = "" if backend == "auto" else f": {axfold.describe_backend(backend)}"
    steps = ("Build", "Expand", "Lanczos")
    accuracy = ("Lowest level", "Largest error", "Largest residual")
    title = f"Energies, {backend}{detail}; one run, ms"
    table(title, "Lattice", "Rows", "Entries", "Levels", *steps, "Iterations", *accuracy)
    rows = Rows(only)
    for sites in LEVELS:
        if sites <= up_to:
            rows.run(f"ring {sites}", ring, axfold, sites)
    rows.finish()
