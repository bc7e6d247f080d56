"""Commits staged columns to a store, so that a crash at any moment leaves it whole.

Workers only ever write under `.staging`. The one process that holds the lock moves their chunks to
rows past the committed end, and then writes the root object, which makes them part of the store.
"""

import json
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hylord_dist.errors import HylordError, InputError
from hylord_dist.store import schema
from hylord_dist.store.chunks import encode, read_chunk
from hylord_dist.store.folder import Folder
from hylord_dist.store.lock import LOCK, Lock, locked
from hylord_dist.store.reader import StoredTable, read_header, read_texts
from hylord_dist.store.schema import TEXTS_PER_CHUNK, Header
from hylord_dist.store.staging import StagedColumn

STAGING = ".staging"


def new_edition() -> str:
    return uuid.uuid4().hex


class StoreWriter:
    def __init__(self, folder: Folder, kind: str, lock: Lock) -> None:
        self.folder = folder
        self.kind = kind
        self.lock = lock
        self.header = read_header(folder, kind)
        self.names: list[str] = []
        self.records: list[dict[str, Any]] = []
        if self.header is None:
            self.clear_unfinished_store()
            return
        self.names = read_texts(folder, self.header.dimension, self.header.rows)
        self.records = list(map(json.loads, read_texts(folder, schema.RECORD, self.header.rows)))
        folder.remove(STAGING)
        self._finish_replacing()
        self._put_documents(self.header.column_documents())

    @property
    def staging(self) -> Folder:
        return self.folder / STAGING

    @property
    def axis(self) -> StoredTable:
        """The store's sites, as a table without columns."""
        assert self.header is not None
        return StoredTable(self.folder, replace(self.header, rows=0, replacing={}), [])

    def begin(self, header: Header, staged_sites: Folder) -> None:
        """Give a new store its sites. It comes to exist with its first column."""
        documents = header.site_documents()
        self.lock.check()
        self.folder.move_in(staged_sites, [(f"{array}/c",) * 2 for array in documents])
        self._put_documents(documents)
        self.header = header

    def commit(self, new: Sequence[StagedColumn], changed: Sequence[StagedColumn] = ()) -> None:
        """Add the new columns and replace those that have the names of the changed, all or none."""
        columns = [*new, *changed]
        if not columns:
            return
        assert self.header is not None
        header, first = self.header, len(self.names)
        moves: dict[Folder, list[tuple[str, str]]] = defaultdict(list)
        for row, column in enumerate(columns, first):
            moves[column.folder] += [(f"{a}/c/{column.row}", f"{a}/c/{row}") for a in header.arrays]
        for source, prefixes in moves.items():
            self.lock.check()
            self.folder.move_in(source, prefixes)

        rows = {name: row for row, name in enumerate(self.names)}
        replacing = {rows[c.name]: row for row, c in enumerate(changed, first + len(new))}
        self.names += [column.name for column in columns]
        self.records += [column.record for column in columns]
        self._put_texts(range(first, len(self.names)))
        edition = new_edition() if replacing else header.edition
        self._put_root(replace(header, rows=len(self.names), replacing=replacing, edition=edition))
        self._finish_replacing()

    def rewrite_records(self, records: dict[int, dict[str, Any]]) -> None:
        """Change what is noted about columns whose values stay as they are."""
        for row, record in records.items():
            self.records[row] = record
        self._put_texts(list(records))

    def _finish_replacing(self) -> None:
        """Copy new values over old ones. Each step can be repeated after a crash."""
        assert self.header is not None
        header = self.header
        if not header.replacing:
            return
        # While a row is half copied, other zarr readers must not find it under the sample's name.
        for old, new in header.replacing.items():
            self.names[old] = f"{self.names[new]} (being replaced)"
        self._put_texts(list(header.replacing))
        for old, new in header.replacing.items():
            for array in header.arrays:
                for chunk in range(header.sites.chunk_count):
                    data = read_chunk(self.folder, f"{array}/c/{new}/{chunk}")
                    self.lock.put(f"{array}/c/{old}/{chunk}", data)
            self.names[old], self.records[old] = self.names[new], self.records[new]
        self._put_texts(list(header.replacing))
        rows = header.rows - len(header.replacing)
        self._put_root(replace(header, rows=rows, replacing={}, edition=new_edition()))
        del self.names[rows:], self.records[rows:]
        for row in header.replacing.values():
            for array in header.arrays:
                self.lock.check()
                self.folder.remove(f"{array}/c/{row}")

    def _put_texts(self, rows: Sequence[int]) -> None:
        assert self.header is not None
        for chunk in sorted({row // TEXTS_PER_CHUNK for row in rows}):
            span = slice(chunk * TEXTS_PER_CHUNK, (chunk + 1) * TEXTS_PER_CHUNK)
            records = list(map(json.dumps, self.records[span]))
            for array, texts in (
                (schema.RECORD, records),
                (self.header.dimension, self.names[span]),
            ):
                self.lock.put(
                    f"{array}/c/{chunk}", encode(np.array(texts, object), TEXTS_PER_CHUNK)
                )

    def _put_root(self, header: Header) -> None:
        self.lock.put(schema.ROOT, json.dumps(header.root_document()).encode())
        self.header = header
        self._put_documents(header.column_documents())

    def _put_documents(self, documents: dict[str, dict[str, Any]]) -> None:
        for array, document in documents.items():
            self.lock.put(f"{array}/{schema.ROOT}", json.dumps(document).encode())

    def clear_unfinished_store(self) -> None:
        names = set(self.folder.names()) - {LOCK}
        arrays = {array.partition("/")[0] for array in schema.VARIABLES}
        ours = {name for name in names if name in arrays or name.endswith(".partial")}
        # A store that has lost its root has arrays but no staging folder, and must be kept.
        if names and (STAGING not in names or names - ours - {STAGING}):
            raise InputError(f"{self.folder} is neither empty nor a store. Choose another path.")
        for name in [*ours, STAGING]:
            self.folder.remove(name)


@contextmanager
def writing(folder: Folder, kind: str, wait_seconds: float) -> Iterator[StoreWriter]:
    """Lock a store, finish what a crashed writer left, and clear the staged chunks afterwards."""
    with locked(folder, wait_seconds) as lock:
        writer = StoreWriter(folder, kind, lock)
        try:
            yield writer
        finally:
            # What cannot be cleared now is cleared by the next writer.
            with suppress(HylordError):
                lock.check()
                if folder.get(schema.ROOT) is None:
                    writer.clear_unfinished_store()
                folder.remove(STAGING)
