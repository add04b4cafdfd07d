"""What every operation's function does with its arguments."""

import json
import math
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from . import _locations, _masks, _results
from ._contexts import context_for
from ._core import Context, rank
from ._descriptions import Operation
from ._errors import ArgumentError, AxfoldWarning, blame, known_as
from ._operands import Operands
from ._parameters import parameter
from ._types import Meta, Step, Value

REPORTED = ("backend", "backend_reason", "skipped", "dims")


def _warn(context: Context, stacklevel: int) -> None:
    for message in context.take_warnings():
        warnings.warn(message, AxfoldWarning, stacklevel=stacklevel + 1)


def _described(value: Value) -> Any:
    """An argument as a workflow would spell it. An array in memory has no spelling."""
    if isinstance(value, dict):
        return {name: _described(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_described(item) for item in value]
    if isinstance(value, tuple) and len(value) == 3:
        source = _described(value[0])
        if value[1]:
            return (source if isinstance(value[0], tuple) else {"value": source}) | value[1]
        return source
    if isinstance(value, tuple):
        return {"file": os.fsdecode(value[0]), "dataset": os.fsdecode(value[1])}
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # JSON has no such number
    return value if isinstance(value, int | float | str | None) else "an array in memory"


def _recipe(context: Context, step: Step, operands: Operands) -> dict[str, str]:
    """It has no workflow, so the command never takes the result for one of its own runs."""
    inputs = []
    for name, (place, options, _) in operands.files:
        with known_as(name):
            identity = context.describe((place, options, None))[1].get("identity")
        inputs.append(_described(place) | {"identity": identity})
    return {
        "step": json.dumps({"op": step[0], **_described(step[1])}),
        "inputs": json.dumps(inputs),
    }


def _report(report: Any, meta: Meta) -> None:
    facts = {"skipped": 0, "dims": None} | meta
    report.update({name: facts.get(name) for name in REPORTED})


def _is_several(argument: Any) -> bool:
    one = isinstance(argument, str | bytes | Mapping) or hasattr(argument, "shape")
    return isinstance(argument, Iterable) and not one


def call(
    operation: Operation,
    given: tuple[Any, ...],
    out: Any,
    output: Any,
    force: Any,
    backend: Any,
    threads: Any,
    memory: Any,
    device_memory: Any,
    report: Any,
) -> Any:
    """given has an argument for each of the operation's ports."""
    operands = Operands()
    arguments = {}
    for port, argument in zip(operation.ports, given, strict=True):
        if argument is None or argument is port.default:
            continue
        name = port.name
        if not port.is_operand:
            arguments[name] = parameter(argument, name)
        elif port.takes_several and _is_several(argument):
            arguments[name] = [operands.take(item, name) for item in argument]
        else:
            arguments[name] = operands.take(argument, name)
    if not (backend is None or isinstance(backend, str)):
        raise blame(ArgumentError, "backend", f"backend must be a name, not {backend!r}")
    if not (report is None or isinstance(report, dict)):
        raise blame(ArgumentError, "report", "report must be a dict, for the call to fill in")
    if force is not False and not isinstance(parameter(force, "force"), bool | None):
        raise blame(ArgumentError, "force", f"force must be True or False, not {force!r}")
    if out is not None and output is not None:
        raise blame(ArgumentError, "out", "the result can go to out or to output, but not to both")
    destination = None if out is None else operands.destination(out)
    step = (operation.name, arguments, backend, operands.stream())

    context = context_for(threads, memory, device_memory)
    try:
        if output is not None:
            location = _locations.output(output)
            recipe = _recipe(context, step, operands)
            value, meta = context.run_to_file(step, location, recipe, bool(force))
            result = None
        else:
            value, meta, in_place = context.run(step, destination)
            library = operands.library
            if out is not None:
                if "fill_value" in meta:
                    _masks.refuse_numbers_for_missing(value, meta["fill_value"], context)
                if not in_place:
                    out[...] = _results.dense(value, library, context)
                result = out
            elif operation.result_type is None:
                result = _results.result(value, library, context)
            else:
                members = (value.get(port.name) for port in operation.results)
                result = operation.result_type(
                    *(_results.result(member, library, context) for member in members)
                )
    finally:
        _warn(context, 3)
    if report is not None:
        _report(report, meta)
    return result


def _load(context: Context, operand: Value) -> Value:
    description, meta = context.describe(operand)
    if isinstance(description, dict) and "shape" in description:
        # SciPy trusts its indices, so they are checked, sorted and given a type that it has.
        arguments = {"x": operand, "format": description["format"]}
        return context.run(("sparse_convert", arguments, "cpu", 0), None)[0]
    if "fill_value" in meta:
        # A copy refuses missing elements, and a transpose carries them over.
        arguments = {"x": operand, "perm": list(range(rank(description)))}
        return context.run(("transpose", arguments, "cpu", 0), None)[0]
    return context.copy(operand, "cpu")[0]


def read(source: Any) -> Any:
    """A dataset as a NumPy array in its logical shape, or a sparse group as a SciPy array.

    source is "file.h5:/path", or a dict with options, as for an operation's input. The array is
    masked if any of its elements is missing. A matrix is as sparse_convert gives it, in the stored
    format.
    """
    operands = Operands()
    operand = operands.take(source, "source")
    if not operands.files:
        raise blame(ArgumentError, "source", "source must be in a file, as in 'file.h5:/path'")
    context = context_for()
    try:
        with known_as("source"):
            value = _load(context, operand)
        return _results.result(value, operands.library, context)
    finally:
        _warn(context, 2)


def devices() -> list[dict[str, Any]]:
    """For each backend its name, whether it is available and on_device, and the detail of why."""
    context = context_for()
    try:
        backends: list[dict[str, Any]] = context.backends()[0]
        return backends
    finally:
        _warn(context, 2)
