"""Publishes a result as a zarr store, in one step even where there is an older one.

Zarr allows chunk keys like `c/0/0` and like `c.0.0`. A new result is written in the spelling that
the old one does not use, and the root object, which lists every array, then switches to it.
"""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from hylord_dist.errors import InputError
from hylord_dist.store import schema
from hylord_dist.store.chunks import read_chunks
from hylord_dist.store.folder import Folder
from hylord_dist.store.lock import LOCK, Lock

if TYPE_CHECKING:
    import xarray as xr

UNFINISHED = ".unfinished"


def holds_result(folder: Folder) -> bool:
    """Raises where the folder holds something else, which a result must not replace."""
    if schema.read_root(folder, schema.RESULT) is not None:
        return True
    names = set(folder.names()) - {LOCK}
    if UNFINISHED not in names and not all(name.endswith(".partial") for name in names):
        raise InputError(f"{folder} is neither empty nor a result. Choose another path.")
    return False


def publish(result: "xr.Dataset", folder: Folder, lock: Lock) -> None:
    old = _arrays(schema.read_root(folder, schema.RESULT)) if holds_result(folder) else {}
    names = set(folder.names()) - {LOCK}
    separator = "." if any(_separator(array) == "/" for array in old.values()) else "/"
    objects = _as_objects(result, separator)
    documents = {
        key.removesuffix(f"/{schema.ROOT}"): json.loads(objects.pop(key))
        for key in list(objects)
        if key.endswith(schema.ROOT)
    }
    attributes = documents.pop(schema.ROOT)["attributes"]
    attributes[schema.ATTRIBUTE] = schema.stamp(schema.RESULT)
    folder.put(UNFINISHED, b"")
    for key, data in objects.items():
        lock.put(key, data)
    lock.put(schema.ROOT, json.dumps(schema.group_document(attributes, documents)).encode())
    for name, document in documents.items():
        lock.put(f"{name}/{schema.ROOT}", json.dumps(document).encode())
    for name in names - {*documents, schema.ROOT, UNFINISHED}:
        if name in old or name.endswith(".partial"):
            folder.remove(name)
    folder.remove(UNFINISHED)


def read_result(folder: Folder) -> "xr.Dataset | None":
    """The whole result in memory, with every chunk checked; None if there is no result yet."""
    import xarray as xr
    from zarr.core.buffer import cpu
    from zarr.storage import MemoryStore

    root = schema.read_root(folder, schema.RESULT)
    if root is None:
        return None
    keys = [
        f"{name}/" + _separator(array).join(["c", *"0" * len(array["shape"])])
        for name, array in _arrays(root).items()
        if all(array["shape"])
    ]
    objects = dict(zip(keys, read_chunks(folder, keys), strict=True))
    objects[schema.ROOT] = json.dumps(root).encode()
    store = MemoryStore({key: cpu.Buffer.from_bytes(data) for key, data in objects.items()})
    result = xr.open_zarr(store, chunks=None, consolidated=True, zarr_format=3).load()
    return _with_object_strings(result.drop_encoding())


def _arrays(root: dict[str, Any] | None) -> dict[str, Any]:
    return root["consolidated_metadata"]["metadata"] if root else {}


def _separator(array: dict[str, Any]) -> str:
    return array["chunk_key_encoding"]["configuration"]["separator"]


def _with_object_strings(result: "xr.Dataset") -> "xr.Dataset":
    """Zarr has no stable fixed-width strings."""
    texts = {n: v.astype(object) for n, v in result.variables.items() if v.dtype.kind in "UT"}
    coordinates = {name: texts.pop(name) for name in list(texts) if name in result.coords}
    return result.assign_coords(coordinates).assign(texts)


def _as_objects(result: "xr.Dataset", separator: str) -> dict[str, bytes]:
    """The objects of a store that holds each variable as one checksummed chunk."""
    from zarr.codecs import Crc32cCodec, ZstdCodec
    from zarr.storage import MemoryStore

    result = _with_object_strings(result.compute().drop_encoding())
    encoding = {
        name: {
            "chunks": tuple(np.maximum(variable.shape, 1).tolist()),
            "compressors": [ZstdCodec(), Crc32cCodec()],
            "chunk_key_encoding": {"name": "default", "separator": separator},
        }
        for name, variable in result.variables.items()
    }
    objects: dict[str, Any] = {}
    result.to_zarr(
        MemoryStore(objects),
        encoding=encoding,
        consolidated=False,
        zarr_format=3,
        write_empty_chunks=True,
    )
    return {key: data.to_bytes() for key, data in objects.items()}
