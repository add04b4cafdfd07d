"""cuSPARSE's DenseToSparse in either order. CuPy's own wrapper would first copy a row-major matrix
to column-major, and so make the peer look slower than it is."""

import importlib
from types import SimpleNamespace
from typing import Any

import numpy as np

CUDA_R_32F = 0


def dense_to_csr(x: Any) -> SimpleNamespace:
    """For a float32 CuPy matrix, contiguous in either order. The rows come out unsorted."""
    cp = importlib.import_module("cupy")
    api = importlib.import_module("cupy_backends.cuda.libs.cusparse")
    handle = cp.cuda.device.get_cusparse_handle()
    real, index = CUDA_R_32F, api.CUSPARSE_INDEX_32I
    method = api.CUSPARSE_DENSETOSPARSE_ALG_DEFAULT
    rows, columns = x.shape
    indptr = cp.empty(rows + 1, "int32")

    def describe(entries: int, indices: int, data: int) -> Any:
        arrays = (indptr.data.ptr, indices, data)
        base = api.CUSPARSE_INDEX_BASE_ZERO
        return api.createCsr(rows, columns, entries, *arrays, index, index, base, real)

    if x.flags.c_contiguous:
        dense = api.createDnMat(rows, columns, columns, x.data.ptr, real, api.CUSPARSE_ORDER_ROW)
    else:
        dense = api.createDnMat(rows, columns, rows, x.data.ptr, real, api.CUSPARSE_ORDER_COL)
    counted = describe(0, 0, 0)
    scratch = cp.empty(api.denseToSparse_bufferSize(handle, dense, counted, method), "int8")
    api.denseToSparse_analysis(handle, dense, counted, method, scratch.data.ptr)
    sizes = np.zeros(3, "int64")
    api.spMatGetSize(counted, *[sizes.ctypes.data + 8 * i for i in range(3)])
    entries = int(sizes[2])
    indices, data = cp.empty(entries, "int32"), cp.empty(entries, "float32")
    filled = describe(entries, indices.data.ptr, data.data.ptr)
    api.denseToSparse_convert(handle, dense, filled, method, scratch.data.ptr)
    api.destroySpMat(filled)
    api.destroySpMat(counted)
    api.destroyDnMat(dense)
    return SimpleNamespace(data=data, indices=indices, indptr=indptr)


def dense_to_sorted_csr(x: Any) -> Any:
    """What Axfold and PyTorch give."""
    found = dense_to_csr(x)
    sparse = importlib.import_module("cupyx.scipy.sparse")
    matrix = sparse.csr_matrix((found.data, found.indices, found.indptr), shape=x.shape)
    importlib.import_module("cupyx.cusparse").csrsort(matrix)
    return matrix
