"""Finds a fault of ptxas 13.0 in the CUDA backend's machine code for sm_90.

CS2R clears two registers, and takes longer than other instructions. If a conditional write to one
of them follows, ptxas waits only for that write. Where it does not happen, a reader then gets the
register's old contents, or not, as the warps are scheduled.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

# The least that ptxas leaves after a CS2R on sm_90, where no conditional write comes between.
CYCLES = 7
LINE = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(@\S+ )?(\S+?)( .*?)?;.*\n\s*/\* 0x([0-9a-f]{16})")


class Instruction(NamedTuple):
    address: str
    conditional: bool
    name: str
    operands: list[str]
    cycles: int


def registers(operand: str, pairs: bool) -> set[int]:
    width = 2 if pairs or ".64" in operand else 1
    return {int(first) + i for first in re.findall(r"\bR(\d+)", operand) for i in range(width)}


def is_read_too_soon(code: list[Instruction], register: int) -> bool:
    """code starts with the instruction that clears it."""
    waited = 0
    shadowed = False
    for before, now in pairwise(code):
        waited += before.cycles
        if waited >= CYCLES or now.name.startswith(("BRA", "EXIT", "CALL", "RET", "BSYNC", "BAR")):
            break
        doubles = now.name.startswith(("DADD", "DFMA", "DMUL", "DSETP"))
        results = 0 if now.name.startswith(("ST", "RED")) else 1
        if any(register in registers(operand, doubles) for operand in now.operands[results:]):
            return shadowed
        wide = doubles or any(mark in now.name for mark in ("WIDE", ".64", "CS2R"))
        if results and register in registers(now.operands[0], wide):
            if not now.conditional:
                break
            shadowed = True
    return False


def hazards(listing: str) -> Iterator[str]:
    for function in listing.split("\n.text.")[1:]:
        code = [
            Instruction(at, bool(test), name, rest.split(","), max(int(word, 16) >> 41 & 15, 1))
            for at, test, name, rest, word in LINE.findall(function)
        ]
        if not code:
            raise SystemExit("the disassembly is not in the form that this script reads")
        for i, now in enumerate(code):
            if now.name == "CS2R" and any(
                is_read_too_soon(code[i : i + CYCLES + 1], register)
                for register in registers(now.operands[0], True)
            ):
                yield f"{function.partition(':')[0]} at {now.address}"


def tool(name: str) -> Path:
    """From NVIDIA's Python packages, as not every toolkit has them."""
    return next(
        path for folder in sys.path[1:] for path in Path(folder).glob(f"nvidia/*/bin/{name}")
    )


def hazards_in(binary: Path) -> list[str]:
    command = [str(tool("nvdisasm")), "-hex", "-c", str(binary)]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [f"{binary.name}: {place}" for place in hazards(listing)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a library or object file with CUDA code")
    file = parser.parse_args().file.resolve()
    with tempfile.TemporaryDirectory() as folder:
        extract = [str(tool("cuobjdump")), "-xelf", "all", str(file)]
        subprocess.run(extract, cwd=folder, check=True, capture_output=True)
        binaries = sorted(Path(folder).glob("*.sm_90.cubin"))
        with ProcessPoolExecutor() as pool:
            found = [place for places in pool.map(hazards_in, binaries) for place in places]
    print(*found, f"{len(found)} hazards in {len(binaries)} binaries", sep="\n")
    return 1 if found or not binaries else 0


if __name__ == "__main__":
    sys.exit(main())
