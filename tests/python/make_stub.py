"""Writes axfold/_operations.pyi from the plugin's descriptions: the build's target python_stub."""

import sys
from collections.abc import Iterator
from pathlib import Path

from axfold._descriptions import SETTINGS, Operation
from axfold._operations import OPERATIONS

HEAD = """\
# Made from the plugin's descriptions by the build's target python_stub. Do not edit.

from collections.abc import Iterable, Sequence  # noqa: F401, as not every kind of port is in use
from typing import Any, Literal, NamedTuple, SupportsIndex, overload

from ._descriptions import Operation
from ._types import Axes, Backend, DType, Operand, Output

VERSION: str
OPERATIONS: list[Operation]
"""


def function(operation: Operation, returns: str, **changed: tuple[str, object]) -> Iterator[str]:
    yield f"def {operation.name}("
    for declared in operation.declarations(SETTINGS | changed):
        yield f"    {declared},".replace("'", '"')
    yield f") -> {returns}:"
    yield f'    """{operation.summary}."""\n'


def declare(operation: Operation) -> Iterator[str]:
    if not operation.result_type:
        yield from function(operation, "Any")
        return
    yield f"class {operation.result_type.__name__}(NamedTuple):"
    yield from (f"    {port.name}: Any" for port in operation.results)
    yield "\n@overload"
    yield from function(operation, operation.result_type.__name__, output=("None", None))
    yield "@overload"
    yield from function(operation, "None", output=("Output", ...))


def stub() -> str:
    names = [operation.name for operation in OPERATIONS]
    names += [operation.result_type.__name__ for operation in OPERATIONS if operation.result_type]
    lines = [HEAD, "__all__ = [", *(f'    "{name}",' for name in sorted(names)), "]\n"]
    lines += [line for operation in OPERATIONS for line in declare(operation)]
    return "\n".join(lines).rstrip() + "\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(stub())
