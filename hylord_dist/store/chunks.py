"""Zarr chunks as bytes.

Chunks go through zarr's own codecs, but not through zarr's array layer: that reads a lost chunk as
fill values, and decodes every chunk of a process on one event loop.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, blosc
from numpy.typing import DTypeLike, NDArray

from hylord_dist.errors import DamagedStoreError
from hylord_dist.store.folder import Folder

CHECKSUM_BYTES = 4
# The CRC-32C of any message that is followed by its own CRC-32C.
SOUND = 0x48674BC7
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


def read_chunks(folder: Folder, keys: Sequence[str]) -> Iterator[bytes]:
    """Stored chunks, each one there and true to its checksum."""
    for key, data in zip(keys, folder.get_each(keys), strict=True):
        if data is None:
            raise DamagedStoreError(f"The chunk {folder}/{key} is missing.")
        if len(data) <= CHECKSUM_BYTES or google_crc32c.value(data) != SOUND:
            raise DamagedStoreError(f"The chunk {folder}/{key} is damaged: it fails its checksum.")
        yield data


def read_chunk(folder: Folder, key: str) -> bytes:
    return next(read_chunks(folder, [key]))


def decode_into(data: bytes, out: NDArray) -> bool:
    """Fill a contiguous array with a whole chunk, unless the chunk has another size."""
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
