"""Zarr chunks as bytes.

Chunks go through zarr's own codecs, but not through zarr's array layer: that reads a lost chunk as
fill values, and decodes every chunk of a process on one event loop.
"""

from typing import Any

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, blosc
from numpy.typing import DTypeLike, NDArray

CHECKSUM_BYTES = 4
LEVEL = 5


def codecs(dtype: DTypeLike) -> list[dict[str, Any]]:
    """The codec list of zarr.json that reads what `encode` writes."""
    text = np.dtype(dtype) == object
    first = {"name": "vlen-utf8", "configuration": {}}
    if not text:
        first = {"name": "bytes", "configuration": {"endian": "little"}}
    compression = {
        "cname": "lz4",
        "clevel": LEVEL,
        "shuffle": "shuffle",
        "typesize": 1 if text else np.dtype(dtype).itemsize,
        "blocksize": 0,
    }
    return [first, {"name": "blosc", "configuration": compression}, {"name": "crc32c"}]


def encode(values: NDArray, length: int, compress: bool = True) -> bytes:
    """One chunk of `length` entries, of which `values` are the first."""
    if len(values) < length:
        padding = np.full(length - len(values), "" if values.dtype == object else 0, values.dtype)
        values = np.concatenate([values, padding])
    raw = VLenUTF8().encode(values) if values.dtype == object else np.ascontiguousarray(values)
    packed = blosc.compress(raw, b"lz4", LEVEL if compress else 0, blosc.SHUFFLE)
    return packed + google_crc32c.value(packed).to_bytes(CHECKSUM_BYTES, "little")


def intact(data: bytes) -> bool:
    # A CRC-32C taken over a message followed by its own CRC is always this constant.
    return len(data) > CHECKSUM_BYTES and google_crc32c.value(data) == 0x48674BC7


def decode_into(data: bytes, out: NDArray) -> bool:
    """Fill a contiguous array with a whole chunk, and say whether the chunk was sound."""
    if not intact(data):
        return False
    packed = memoryview(data)[:-CHECKSUM_BYTES]
    if out.dtype == object:
        texts = VLenUTF8().decode(blosc.decompress(packed))
        if len(texts) == len(out):
            out[:] = texts
        return len(texts) == len(out)
    # Bytes 4 to 8 of a Blosc header hold the size once decompressed.
    if int.from_bytes(packed[4:8], "little") != out.nbytes:
        return False
    blosc.decompress(packed, out)
    return True
