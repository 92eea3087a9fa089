"""Reads and writes safetensors. The `safetensors` package would copy every array twice."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
MEDIA_TYPE = "application/x-safetensors"
MAX_HEADER_BYTES = 2**20
CODES = {
    "bool": "BOOL",
    "bfloat16": "BF16",
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
}
DTYPES = {code: name for name, code in CODES.items()}


def bytes_of(array: Array) -> memoryview:
    """Returns a view of a C-contiguous array's bytes, without copying them."""
    return array.reshape(-1).view("uint8").data


def write(arrays: Mapping[str, Array]) -> list[bytes | memoryview]:
    """Returns a safetensors file as a list of buffers, copying only arrays in another layout."""
    entries, values, end = {}, [], 0
    for name, array in arrays.items():
        if np.any(getattr(array, "mask", False)):
            raise TypeError(f"`{name}` has masked values. Use its .filled().")
        if array.dtype.name not in CODES:
            raise TypeError(f"`{name}` holds {array.dtype}, and Kiln takes only real numbers.")
        values.append(bytes_of(np.asarray(array, array.dtype.newbyteorder("<"), order="C")))
        start, end = end, end + array.nbytes
        entries[name] = {
            "dtype": CODES[array.dtype.name],
            "shape": array.shape,
            "data_offsets": [start, end],
        }
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    return [len(header).to_bytes(8, "little") + header, *values]


def read_array(stream: io.BufferedIOBase, dtype: str, shape: list[int]) -> Array:
    """Reads one tensor. NumPy has no bfloat16, so bfloat16 values are widened to float32."""
    array = np.empty(shape, "uint16" if dtype == "bfloat16" else dtype)
    if stream.readinto(bytes_of(array)) != array.nbytes:
        raise EOFError("the answer is cut short")
    if dtype == "bfloat16":
        array = array.astype("uint32")
        array <<= np.uint32(16)
        return array.view("float32")
    return array


def read(stream: io.BufferedIOBase) -> dict[str, Array]:
    """Reads a safetensors file from the server, which writes tensors in the header's order."""
    length = min(int.from_bytes(stream.read(8), "little"), MAX_HEADER_BYTES)
    return {
        name: read_array(stream, DTYPES[entry["dtype"]], entry["shape"])
        for name, entry in json.loads(stream.read(length)).items()
    }
