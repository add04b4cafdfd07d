# Made from the plugin's descriptions by the build's target python_stub. Do not edit.

from collections.abc import Iterable, Sequence  # noqa: F401, as not every kind of port is in use
from typing import Any, Literal, NamedTuple, SupportsIndex, overload

from ._descriptions import Operation
from ._types import Axes, Backend, DType, Operand, Output

VERSION: str
OPERATIONS: list[Operation]

__all__ = [
    "BlochGradientResult",
    "BlochSimulateResult",
    "LanczosResult",
    "PulseDesignResult",
    "WideSumResult",
    "XxzHamiltonianResult",
    "argmax",
    "argmin",
    "bloch_gradient",
    "bloch_simulate",
    "dense_to_sparse",
    "dot",
    "hermitian_expand",
    "lanczos",
    "max",
    "mean",
    "merge",
    "min",
    "pulse_design",
    "scan",
    "sparse_convert",
    "sparse_to_dense",
    "spin_accumulate",
    "spmv",
    "sum",
    "transpose",
    "wide_sum",
    "xxz_hamiltonian",
]

def sum(
    x: Operand,
    *,
    axes: Axes | None = None,
    dtype: DType | None = None,
    keepdims: bool = False,
    skip_nan: bool = False,
    partial: bool = False,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """The correctly rounded sum over axes."""

def mean(
    x: Operand,
    *,
    axes: Axes | None = None,
    dtype: DType | None = None,
    keepdims: bool = False,
    skip_nan: bool = False,
    partial: bool = False,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """The correctly rounded mean over axes."""

def dot(
    a: Operand,
    b: Operand,
    *,
    axes: Axes | None = None,
    conj_b: bool = False,
    real: bool = False,
    dtype: DType | None = None,
    keepdims: bool = False,
    partial: bool = False,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """The correctly rounded sum of products over axes."""

def merge(
    parts: Operand | Iterable[Operand],
    *,
    partial: bool = False,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """The one result of the partial states of many pieces."""

def min(
    x: Operand,
    *,
    axes: Axes | None = None,
    keepdims: bool = False,
    skip_nan: bool = False,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """The minimum over axes."""

def max(
    x: Operand,
    *,
    axes: Axes | None = None,
    keepdims: bool = False,
    skip_nan: bool = False,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """The maximum over axes."""

def argmin(
    x: Operand,
    *,
    axes: Axes | None = None,
    keepdims: bool = False,
    skip_nan: bool = False,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """The index of the first minimum over axes."""

def argmax(
    x: Operand,
    *,
    axes: Axes | None = None,
    keepdims: bool = False,
    skip_nan: bool = False,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """The index of the first maximum over axes."""

def scan(
    x: Operand,
    *,
    axis: Axes | None = None,
    mode: Literal["inclusive", "exclusive", "offsets"] = "inclusive",
    dtype: DType | None = None,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """The correctly rounded prefix sums along an axis."""

def transpose(
    x: Operand,
    *,
    perm: Axes | None = None,
    order: Literal["row_major", "column_major"] | None = None,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """Permute the axes, or change the storage order."""

class WideSumResult(NamedTuple):
    total: Any
    overflowed: Any

@overload
def wide_sum(
    x: Operand,
    offsets: Operand | None = None,
    *,
    byteorder: Literal["big", "little"] = "big",
    signed: bool = False,
    overflow: Literal["error", "wrap", "widen"] = "error",
    out_width: SupportsIndex | None = None,
    output: None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> WideSumResult:
    """The exact total of integers of any width, whole or in segments."""

@overload
def wide_sum(
    x: Operand,
    offsets: Operand | None = None,
    *,
    byteorder: Literal["big", "little"] = "big",
    signed: bool = False,
    overflow: Literal["error", "wrap", "widen"] = "error",
    out_width: SupportsIndex | None = None,
    output: Output,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> None:
    """The exact total of integers of any width, whole or in segments."""

def dense_to_sparse(
    x: Operand,
    *,
    format: Literal["csr", "csc", "coo"] = "csr",
    threshold: float = 0.0,
    base: SupportsIndex = 0,
    index_type: DType | None = None,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """The elements of a dense matrix that exceed a threshold, as CSR, CSC or COO."""

def sparse_to_dense(
    x: Operand,
    *,
    order: Literal["row_major", "column_major"] = "row_major",
    duplicates: Literal["sum", "error"] = "sum",
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """A sparse matrix as a dense one, in either storage order."""

def sparse_convert(
    x: Operand,
    *,
    format: Literal["csr", "csc", "coo"] = "csr",
    base: SupportsIndex = 0,
    index_type: DType | None = None,
    duplicates: Literal["sum", "error"] = "sum",
    drop_zeros: bool = False,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """A sparse matrix in another format, sorted and without duplicates."""

def hermitian_expand(
    cols: Operand | None = None,
    vals: Operand | None = None,
    x: Operand | None = None,
    *,
    duplicates: Literal["sum", "error"] = "sum",
    base: SupportsIndex = 0,
    index_type: DType | None = None,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """The full CSR matrix, from one triangle of a Hermitian one."""

def spmv(
    matrix: Operand,
    x: Operand,
    *,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """The correctly rounded product of a sparse matrix and vectors."""

class XxzHamiltonianResult(NamedTuple):
    cols: Any
    vals: Any
    basis: Any

@overload
def xxz_hamiltonian(
    bonds: Operand | None = None,
    jxy: Operand | None = None,
    jz: Operand | None = None,
    field: Operand | None = None,
    *,
    sites: SupportsIndex | None = None,
    n_up: SupportsIndex | None = None,
    lattice: str | None = None,
    output: None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> XxzHamiltonianResult:
    """The upper triangle of a spin-1/2 XXZ Hamiltonian, as padded rows."""

@overload
def xxz_hamiltonian(
    bonds: Operand | None = None,
    jxy: Operand | None = None,
    jz: Operand | None = None,
    field: Operand | None = None,
    *,
    sites: SupportsIndex | None = None,
    n_up: SupportsIndex | None = None,
    lattice: str | None = None,
    output: Output,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> None:
    """The upper triangle of a spin-1/2 XXZ Hamiltonian, as padded rows."""

class LanczosResult(NamedTuple):
    values: Any
    vectors: Any
    residuals: Any
    iterations: Any

@overload
def lanczos(
    matrix: Operand,
    start: Operand | None = None,
    *,
    k: SupportsIndex = 1,
    tol: float = 1e-10,
    max_iter: SupportsIndex | None = None,
    seed: SupportsIndex = 0,
    vectors: bool = False,
    output: None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> LanczosResult:
    """The lowest eigenvalues of a sparse Hermitian matrix, and their vectors."""

@overload
def lanczos(
    matrix: Operand,
    start: Operand | None = None,
    *,
    k: SupportsIndex = 1,
    tol: float = 1e-10,
    max_iter: SupportsIndex | None = None,
    seed: SupportsIndex = 0,
    vectors: bool = False,
    output: Output,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> None:
    """The lowest eigenvalues of a sparse Hermitian matrix, and their vectors."""

def spin_accumulate(
    x: Operand,
    af: Operand,
    g: Operand,
    z: Operand | None = None,
    *,
    out: Any = None,
    output: Output | None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> Any:
    """At each step of a recurrence of sines and cosines, the sum over the spins."""

class BlochSimulateResult(NamedTuple):
    a: Any
    b: Any
    mxy: Any
    mz: Any

@overload
def bloch_simulate(
    rf: Operand,
    x: Operand,
    g: Operand,
    b0: Operand | None = None,
    b1: Operand | None = None,
    *,
    model: Literal["hard", "simultaneous"] = "hard",
    output: None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> BlochSimulateResult:
    """The state of each spin after an RF pulse, without relaxation."""

@overload
def bloch_simulate(
    rf: Operand,
    x: Operand,
    g: Operand,
    b0: Operand | None = None,
    b1: Operand | None = None,
    *,
    model: Literal["hard", "simultaneous"] = "hard",
    output: Output,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> None:
    """The state of each spin after an RF pulse, without relaxation."""

class BlochGradientResult(NamedTuple):
    grad_rf: Any
    grad_g: Any

@overload
def bloch_gradient(
    rf: Operand,
    x: Operand,
    g: Operand,
    b0: Operand | None = None,
    b1: Operand | None = None,
    aux_a: Operand | None = None,
    aux_b: Operand | None = None,
    *,
    model: Literal["hard", "simultaneous"] = "hard",
    output: None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> BlochGradientResult:
    """The gradient of a cost on bloch_simulate's a and b, by the pulse and the waveform."""

@overload
def bloch_gradient(
    rf: Operand,
    x: Operand,
    g: Operand,
    b0: Operand | None = None,
    b1: Operand | None = None,
    aux_a: Operand | None = None,
    aux_b: Operand | None = None,
    *,
    model: Literal["hard", "simultaneous"] = "hard",
    output: Output,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> None:
    """The gradient of a cost on bloch_simulate's a and b, by the pulse and the waveform."""

class PulseDesignResult(NamedTuple):
    rf: Any
    cost: Any
    profile: Any
    stop_reason: Any

@overload
def pulse_design(
    rf: Operand,
    x: Operand,
    g: Operand,
    b0: Operand | None = None,
    b1: Operand | None = None,
    *,
    target: Operand,
    weight: Operand | None = None,
    model: Literal["hard", "simultaneous"] = "hard",
    kind: Literal["b", "mxy", "mz"] = "b",
    power: float = 0.0,
    max_iter: SupportsIndex = 500,
    gtol: float = 1e-07,
    output: None = None,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> PulseDesignResult:
    """The RF pulse that brings spins closest to a target profile."""

@overload
def pulse_design(
    rf: Operand,
    x: Operand,
    g: Operand,
    b0: Operand | None = None,
    b1: Operand | None = None,
    *,
    target: Operand,
    weight: Operand | None = None,
    model: Literal["hard", "simultaneous"] = "hard",
    kind: Literal["b", "mxy", "mz"] = "b",
    power: float = 0.0,
    max_iter: SupportsIndex = 500,
    gtol: float = 1e-07,
    output: Output,
    force: bool = False,
    backend: Backend | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    device_memory: int | str | None = None,
    report: dict[str, Any] | None = None,
) -> None:
    """The RF pulse that brings spins closest to a target profile."""
