"""The names that annotations use."""

import os
from collections.abc import Iterable as Iterable
from collections.abc import Mapping
from collections.abc import Sequence as Sequence
from typing import Any as Any
from typing import Literal as Literal
from typing import Protocol, TypeAlias
from typing import SupportsIndex as SupportsIndex

import numpy as np


class Shaped(Protocol):
    """An array of any library, dense or sparse."""

    @property
    def shape(self) -> Any: ...


class Exportable(Protocol):
    def __dlpack_device__(self) -> Any: ...


class TorchDType(Protocol):
    @property
    def is_floating_point(self) -> bool: ...


Output: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
Operand: TypeAlias = Shaped | Exportable | complex | Sequence[Any] | Output
Axes: TypeAlias = SupportsIndex | str | Sequence[SupportsIndex | str]
DType: TypeAlias = str | type | np.dtype[Any] | TorchDType
Backend: TypeAlias = Literal["auto", "cpu", "cuda", "openmp"] | str

# What the C extension takes and gives.
# A value is None, a bool, int, float or str, a list or dict of values, a DLPack capsule, an Array,
# a location (file, dataset), or (operand, options, meta) with a dict or None for the last two.
Value: TypeAlias = Any
# The operation, its arguments, the backend and the CUDA stream.
Step: TypeAlias = tuple[str, dict[str, Value], str | None, int]
Meta: TypeAlias = dict[str, Any]
