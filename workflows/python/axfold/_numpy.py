"""NumPy arrays, and what NumPy makes arrays of, as operands."""

import os
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError, InputError, UnsupportedError, blame
from ._types import Value

TYPES = frozenset(np.dtype(code) for code in "?bhilqBHILQefdFD")
KINDS = {bool: "b", int: "i", float: "f", complex: "c"}
EXACT_IN_FLOAT64 = 1 << 53
WRITEABLE = 0x400  # NumPy warns if the flag of a broadcast array is asked for by name


def _is_addressable(array: NDArray[Any]) -> bool:
    """Whether a tensor can describe it. A field of records may lie at any distance."""
    flags = array.flags
    return (
        array.dtype in TYPES
        and flags.aligned
        and (flags.forc or all(stride % array.itemsize == 0 for stride in array.strides))
    )


def _writable_alias(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy before 2.1 exports no read-only array. The plugin never writes to an input."""
    interface = array.__array_interface__
    interface["data"] = (interface["data"][0], False)
    return np.asarray(SimpleNamespace(__array_interface__=interface, array=array))


def native_copy(array: NDArray[Any], name: str) -> NDArray[Any]:
    native = array.dtype.newbyteorder("=") if array.dtype.kind in "biufc" else array.dtype
    if native not in TYPES:
        message = (
            f"{name} has the type {array.dtype}; there are bool, integers of up to 64 bits, "
            "float16, float32, float64, complex64 and complex128"
        )
        raise blame(UnsupportedError, name, message)
    return array.astype(native)


def capsule(array: NDArray[Any], name: str) -> Value:
    if not _is_addressable(array):
        array = native_copy(array, name)
    return (array if array.flags.num & WRITEABLE else _writable_alias(array)).__dlpack__()


def is_masked(array: NDArray[Any]) -> bool:
    """Whether any element is. Not every class with a mask derives from NumPy's."""
    mask = getattr(array, "mask", None)
    return mask is not None and not array.dtype.names and bool(np.any(mask))


def _is_nesting(given: Any) -> bool:
    """Whether NumPy would choose a type for its items."""
    typed = isinstance(given, str | bytes | bytearray | memoryview) or hasattr(given, "typecode")
    return isinstance(given, Sequence) and not typed


def _survey(items: Any, name: str, kinds: set[str], large: list[int]) -> None:
    """Looks through a nested list for what numpy.asarray would lose without a word."""
    types = set(map(type, items))
    if types <= KINDS.keys():
        kinds.update(map(KINDS.__getitem__, types))
        if int in types:
            large += [n for n in items if type(n) is int and abs(n) > EXACT_IN_FLOAT64]
        return
    for item in items:
        if isinstance(item, int):
            _survey([int(item)], name, kinds, large)
        elif _is_nesting(item):
            _survey(item, name, kinds, large)
        else:
            if isinstance(item, str | os.PathLike) and ":/" in os.fsdecode(item):
                message = f"{name} is a list of locations; {{'glob': 'run*.h5:/A'}} stacks files"
                raise blame(UnsupportedError, name, message)
            part = np.asanyarray(item)
            if is_masked(part):
                message = f"{name} is a list with masked elements; join them with numpy.ma.stack"
                raise blame(UnsupportedError, name, message)
            kinds.add(part.dtype.kind)
            if part.dtype.kind in "iu" and part.itemsize == 8:
                large += part[(part > EXACT_IN_FLOAT64) | (part < -EXACT_IN_FLOAT64)].tolist()


def as_array(given: Any, name: str, dtype: Any = None) -> NDArray[Any]:
    kinds: set[str] = set()
    large: list[int] = []
    try:
        if dtype is not None or _is_nesting(given):
            _survey([given], name, kinds, large)
        if dtype is not None and kinds - set("biufc" if dtype.kind == "c" else "biuf"):
            raise TypeError(f"not all its items are numbers that {dtype} can hold")
        with np.errstate(over="raise"):
            array: NDArray[Any] = np.asanyarray(given, dtype)
    except UnsupportedError:
        raise
    except (ValueError, TypeError, ArithmeticError) as error:
        raise blame(ArgumentError, name, f"{name} cannot become an array: {error}") from error
    if dtype is None and array.dtype.kind in "fc":
        if kinds and kinds <= set("biu") and array.size:
            message = f"{name} mixes integers of int64 and uint64, so it needs a dtype"
            raise blame(InputError, name, message)
        for integer in large:
            if float(integer) != integer:
                message = f"{name} would become {array.dtype}, which cannot hold {integer}"
                raise blame(InputError, name, message)
    elif array.dtype.kind in "biu" and dtype is not None and np.any(array != np.array(given, "O")):
        raise blame(InputError, name, f"{name} has a number that {array.dtype} cannot hold")
    return array


def destination(out: NDArray[Any]) -> Value:
    if hasattr(out, "mask") or not out.flags.writeable or not _is_addressable(out):
        message = "out must be writable, aligned, without a mask, and of a native type of number"
        raise blame(ArgumentError, "out", message)
    return out.__dlpack__()
