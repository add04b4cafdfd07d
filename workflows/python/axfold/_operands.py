"""The operands of one call as the plugin takes them, and what they say about its results."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _locations, _masks, _numpy
from ._core import rank
from ._errors import ArgumentError, blame
from ._libraries import (
    NUMPY,
    SCIPY_MATRIX,
    CuPy,
    Library,
    Torch,
    foreign_capsule,
    is_instance,
    is_sparse,
    sparse_members,
)
from ._parameters import parameter, slice_text
from ._types import Value

ARRAY_MEMBERS = ("data", "indices", "indptr", "row", "col", "high", "low", "rest", "skipped")
SOURCE_KEYS = frozenset({"file", "dataset", "glob", "value"})

# An operand, its options and its meta.
Operand = tuple[Value, dict[str, Value], dict[str, Value]]


class Operands:
    __slots__ = ("files", "library", "masked", "streams")

    def __init__(self) -> None:
        self.library = NUMPY
        self.masked = 0
        self.files: list[tuple[str, Operand]] = []  # each with its argument's name
        self.streams: dict[tuple[int, int], Any] = {}  # by device and address; None is the default

    def stream(self) -> int:
        """The one stream that the plugin is to wait for. Of several, waits for all but defaults."""
        if len(self.streams) == 1:
            return next(iter(self.streams))[1]
        for stream in self.streams.values():
            if stream is not None:
                stream.synchronize()
        return 0

    def _meet(self, library: Library) -> None:
        if library.precedence > self.library.precedence:
            self.library = library
        if library.device >= 0:
            self.streams[library.device, library.address] = library.stream

    def take(self, given: Any, name: str) -> Value:
        if type(given) is np.ndarray:
            return _numpy.capsule(given, name)
        operand = self._operand(given, name)
        if type(operand[0]) is tuple:
            self.files.append((name, operand))
        return operand[0], operand[1] or None, operand[2] or None

    def destination(self, out: Any) -> Value:
        if isinstance(out, np.ndarray):
            self.library = NUMPY
            return _numpy.destination(out)
        if is_instance(out, "torch", "Tensor"):
            self._meet(torch := Torch(out))
            self.library = torch
            return torch.destination(out)
        if is_instance(out, "cupy", "ndarray"):
            self._meet(cupy := CuPy(out))
            self.library = cupy
            return cupy.capsule(out, "out")
        message = "out must be an array of NumPy, PyTorch or CuPy; a file goes in output"
        raise blame(ArgumentError, "out", message)

    def _operand(self, given: Any, name: str) -> Operand:
        if is_instance(given, "torch", "Tensor"):
            self._meet(torch := Torch(given))
            torch.check(given, name)
            if given.layout is torch.torch.strided:
                return torch.capsule(given, name), {}, {}
            return self._record(torch.members(given, name), name)
        if is_instance(given, "cupy", "ndarray"):
            self._meet(cupy := CuPy(given))
            return cupy.capsule(given, name), {}, {}
        if isinstance(given, str | os.PathLike):
            return _locations.split(given, name), {}, {}
        if is_sparse(given):  # before mappings, as a DOK matrix is one
            members = sparse_members(given, name)
            if is_instance(given, "scipy.sparse", "spmatrix"):
                self._meet(SCIPY_MATRIX)
            elif is_instance(given, "cupyx.scipy.sparse", "spmatrix"):
                self._meet(CuPy(members["data"], "matrix"))
            return self._record(members, name)
        if isinstance(given, Mapping):
            plain = SOURCE_KEYS.isdisjoint(given)
            return self._record(given, name) if plain else self._with_options(dict(given), name)
        if hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray):
            capsule, device = foreign_capsule(given, name)
            if device >= 0:
                self.streams[device, 0] = None
            return capsule, {}, {}
        array = _numpy.as_array(given, name)
        if not _numpy.is_masked(array):
            return _numpy.capsule(np.asarray(array), name), {}, {}
        self.masked += 1
        capsule, meta = _masks.operand(array, name)
        return capsule, {}, meta

    def _record(self, given: Mapping[Any, Any], name: str) -> Operand:
        """A sparse matrix or a partial state."""
        record = {}
        for key, member in given.items():
            convert = self.take if key in ARRAY_MEMBERS and member is not None else parameter
            record[str(key)] = convert(member, f"{name}.{key}")
        if "partial_version" in record and "high" in record and (dims := record.pop("dims", None)):
            record["high"] = self.take({"value": given["high"], "dims": dims}, f"{name}.high")
        return record, {}, {}

    def _with_options(self, fields: dict[Any, Any], name: str) -> Operand:
        """The map of a workflow: a file and a dataset, a pattern or a value, and options."""
        if isinstance(fields.get("glob"), str | os.PathLike) and not {"file", "value"} & {*fields}:
            fields["file" if "dataset" in fields else "value"] = fields["glob"]
            fields["glob"] = True
        elif isinstance(fields.get("glob"), list | tuple):
            raise blame(ArgumentError, f"{name}.glob", f"{name}.glob takes one pattern, not a list")
        dtype, dims = fields.pop("dtype", None), fields.pop("dims", None)
        if "value" not in fields:
            place = _locations.location(fields.pop("file", None), fields.pop("dataset", None), name)
            operand: Operand = (place, {}, {})
        elif "file" in fields or "dataset" in fields:
            raise blame(ArgumentError, name, f"{name} has both a value and a file or dataset")
        else:
            value = fields.pop("value")
            if dtype is not None and isinstance(value, list | tuple | int | float | complex):
                value, dtype = _numpy.as_array(value, name, self._dtype(dtype, name)), None
            masked = self.masked
            operand = self._operand(value, name)
            if operand[1]:
                message = f"{name} has options, and so has its value; give them all in one dict"
                raise blame(ArgumentError, name, message)
            if fields.get("raw") and self.masked > masked:
                message = f"{name}.raw does not lift a mask; give the masked array's data"
                raise blame(ArgumentError, f"{name}.raw", message)
        if dtype is not None:
            message = f"{name}.dtype is the type of a number or a list, and {name} is neither"
            raise blame(ArgumentError, f"{name}.dtype", message)
        if dims is not None:
            operand[2]["dims"] = self._dims(dims, operand[0], name)
        for key, option in fields.items():
            convert = slice_text if key == "slice" and option is not None else parameter
            operand[1][str(key)] = convert(option, f"{name}.{key}")
        return operand

    @staticmethod
    def _dtype(given: Any, name: str) -> np.dtype[Any]:
        try:
            return np.dtype(str(parameter(given, f"{name}.dtype")))
        except TypeError:
            raise blame(ArgumentError, f"{name}.dtype", f"there is no type {given!r}") from None

    @staticmethod
    def _dims(given: Any, operand: Value, name: str) -> list[str]:
        names = list(given) if isinstance(given, list | tuple) else [given]
        in_memory = not isinstance(operand, tuple | dict)
        if not in_memory or len(names) != rank(operand) or {*map(type, names)} - {str}:
            message = f"{name}.dims must have a name for each axis of a dense array in memory"
            raise blame(ArgumentError, f"{name}.dims", message)
        return names
