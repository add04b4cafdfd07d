"""Axfold's public function table through ctypes, as much of it as the benchmark needs."""

import ctypes as c
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

ABI_VERSION = 1 << 16
BOOL, INTEGER, TEXT, ARRAY, LIST, RECORD = 1, 2, 4, 5, 7, 8
CPU, CUDA, OPENMP = 1, 2, 12
TYPE_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


class Error(c.Structure):
    _fields_ = (
        ("struct_size", c.c_uint32),
        ("status", c.c_int32),
        ("argument", c.c_char * 64),
        ("message", c.c_char * 2048),
    )


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )

    def layout(self) -> tuple[list[int], np.dtype, list[int]]:
        """The shape, the type and the strides in bytes, as NumPy and CuPy take them."""
        kind = next(kind for kind, code in TYPE_CODES.items() if code == self.code)
        size = self.bits // 8
        strides = [stride * size for stride in self.strides[: self.ndim]]
        return self.shape[: self.ndim], np.dtype(f"{kind}{size}"), strides


class Value(c.Structure):
    def member(self, name: str) -> "Value":
        names = [self.names[i].decode() for i in range(self.count)]
        found: Value = self.items[names.index(name)].contents
        return found

    def fact(self, name: str) -> "Value":
        found: Value = self.meta.contents.member(name)
        return found

    def free(self) -> None:
        self.release(c.byref(self))


ValuePointer = c.POINTER(Value)
Value._fields_ = (
    ("struct_size", c.c_uint32),
    ("kind", c.c_uint32),
    ("integer", c.c_int64),
    ("real", c.c_double),
    ("text", c.c_char_p),
    ("dataset", c.c_char_p),
    ("array", Tensor),
    ("count", c.c_uint64),
    ("items", c.POINTER(ValuePointer)),
    ("names", c.POINTER(c.c_char_p)),
    ("options", ValuePointer),
    ("meta", ValuePointer),
    ("release", c.CFUNCTYPE(None, c.c_void_p)),
    ("owner", c.c_void_p),
)


def slot(arguments: int) -> Any:
    """The type of a function that takes this many pointers and returns a status."""
    return c.CFUNCTYPE(c.c_int32, *[c.c_void_p] * arguments)


class Options(c.Structure):
    _fields_ = (("struct_size", c.c_uint32), ("threads", c.c_uint32), ("backend", c.c_char_p))


class Call(c.Structure):
    _fields_ = (
        ("struct_size", c.c_uint32),
        ("flags", c.c_uint32),
        ("arguments", ValuePointer),
        ("backend", c.c_char_p),
        ("destination", ValuePointer),
    )


class Operation(c.Structure):
    _fields_ = (
        ("struct_size", c.c_uint32),
        ("grade", c.c_uint32),
        ("name", c.c_char_p),
        ("description", c.c_void_p * 5),
        ("plan", slot(5)),
        ("run", slot(5)),
    )


class Host(c.Structure):
    _fields_ = (
        ("struct_size", c.c_uint32),
        ("abi_version", c.c_uint32),
        ("user", c.c_void_p),
        ("register_operation", slot(2)),
    )


class Plugin(c.Structure):
    _fields_ = (
        ("struct_size", c.c_uint32),
        ("abi_version", c.c_uint32),
        ("name", c.c_char_p),
        ("version", c.c_char_p),
        ("create_context", slot(3)),
        ("destroy_context", c.CFUNCTYPE(None, c.c_void_p)),
        ("copy", slot(5)),
        ("backends", slot(3)),
    )


def to_value(thing: Any) -> Value:
    """A value that borrows a NumPy or CuPy array, or holds plain Python data."""
    if isinstance(thing, Value):
        return thing
    value = Value(c.sizeof(Value))
    if isinstance(thing, int):
        value.kind, value.integer = BOOL if isinstance(thing, bool) else INTEGER, thing
    elif isinstance(thing, str):
        value.kind, value.text = TEXT, thing.encode()
    elif isinstance(thing, dict):
        value = to_value(list(thing.values()))
        value.kind = RECORD
        value.names = (c.c_char_p * len(thing))(*[name.encode() for name in thing])
    elif isinstance(thing, Sequence):
        value.kind, value.count = LIST, len(thing)
        value.items = (ValuePointer * len(thing))(*[c.pointer(to_value(x)) for x in thing])
    else:
        on_host = isinstance(thing, np.ndarray)
        extents = c.c_int64 * thing.ndim
        value.kind = ARRAY
        value.array = Tensor(
            data=thing.ctypes.data if on_host else thing.data.ptr,
            device_type=CPU if on_host else CUDA,
            ndim=thing.ndim,
            code=TYPE_CODES[thing.dtype.kind],
            bits=8 * thing.itemsize,
            lanes=1,
            shape=extents(*thing.shape),
            strides=extents(*[stride // thing.itemsize for stride in thing.strides]),
        )
    return value


class Axfold:
    """The plugin of a build, with one context."""

    def __init__(self, build: Path, backend: str, threads: int = 0) -> None:
        self.operations: dict[str, Operation] = {}
        self.error = Error(c.sizeof(Error))
        host = Host(c.sizeof(Host), ABI_VERSION, None, slot(2)(self._register))
        table = c.POINTER(Plugin)()
        library = c.CDLL(str(build / "lib" / "libaxfold.so"))
        self._call(library.axfold_entry, c.byref(host), c.byref(table))
        self.plugin = table.contents
        self.context = c.c_void_p()
        options = Options(c.sizeof(Options), threads, backend.encode())
        self._call(self.plugin.create_context, c.byref(options), c.byref(self.context))

    def _register(self, _user: int, address: int) -> int:
        operation = Operation.from_address(address)
        self.operations[operation.name.decode()] = operation
        return 0

    def _call(self, function: Any, *arguments: Any) -> None:
        if function(*arguments, c.byref(self.error)) != 0:
            raise RuntimeError(self.error.message.decode())

    def _result(self, function: Any, *arguments: Any) -> Value:
        result = ValuePointer()
        self._call(function, *arguments, c.byref(result))
        return result.contents

    def prepare(self, name: str, out: Any = None, **arguments: Any) -> Callable[[], Value]:
        """Converts the arguments once, so that timing the call times the plugin."""
        operation = self.operations[name]
        call = Call(c.sizeof(Call), arguments=c.pointer(to_value(arguments)))
        call.borrowed = arguments  # so that their arrays live as long as the call
        if out is not None:
            call.destination = c.pointer(to_value(out))
        return lambda: self._result(operation.run, c.byref(operation), self.context, c.byref(call))

    def copy(self, operand: Any, backend: str) -> Value:
        value = to_value(operand)
        return self._result(self.plugin.copy, self.context, c.byref(value), backend.encode())

    def to_numpy(self, value: Value) -> np.ndarray:
        held = self.copy(value, "cpu")
        shape, dtype, strides = held.array.layout()
        result = np.ndarray(shape, dtype, strides=strides)
        c.memmove(result.ctypes.data, held.array.data, result.nbytes)
        held.free()
        return result

    def describe_backend(self, name: str) -> str:
        backends = self._result(self.plugin.backends, self.context)
        entries = [backends.items[i].contents for i in range(backends.count)]
        details = {e.member("name").text.decode(): e.member("detail").text for e in entries}
        backends.free()
        return str(details[name].decode())
