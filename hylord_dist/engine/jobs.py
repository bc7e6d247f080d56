"""What a user names as input, as jobs: one sample from its files, or the columns of one table."""

import glob
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from hylord_dist.engine.arrays import ArrayTable
from hylord_dist.engine.spill import spilled
from hylord_dist.errors import InputError, redact
from hylord_dist.formats.naming import sample_name
from hylord_dist.formats.recognise import open_source
from hylord_dist.formats.source import Source
from hylord_dist.kernels import keys as k
from hylord_dist.kernels.sites import digest_of
from hylord_dist.store.folder import RemoteFolder, absolute, is_remote
from hylord_dist.store.schema import ROOT
from hylord_dist.store.table import RowSource, Table


class File(NamedTuple):
    url: str
    # Changes whenever the content may have; None where the file is missing.
    stamp: str | None


@dataclass(frozen=True)
class Job:
    files: tuple[File, ...] = ()
    table: Table | None = None
    # A name that the user gave to the one column.
    name: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    layout: str | None = None
    scale: str | None = None
    # A matrix of read depths that goes with a matrix of levels.
    depth_file: File | None = None
    # These two are known once the job is opened.
    sources: tuple[Source, ...] = ()
    columns: tuple[str, ...] = ()

    @classmethod
    def of_table(cls, table: Table) -> Self:
        return cls(table=table, columns=table.columns)

    @property
    def label(self) -> str:
        return self.name or (self.table.name if self.table else sample_name(self.files[0].url))

    @property
    def place(self) -> str:
        return self.table.name if self.table else redact(self.files[0].url)

    @property
    def origin(self) -> str | None:
        """The same for the same files read in the same way, so that they need not be read again."""
        files = [*self.files, *filter(None, [self.depth_file])]
        if not files or any(file.stamp is None for file in files):
            return None
        places = [(redact(url), stamp) for url, stamp in files]
        return digest_of([self.name, self.layout, self.scale, *places])

    @property
    def genomic(self) -> bool:
        return self.table.sites.genomic if self.table else self.sources[0].genomic

    @property
    def has_depth(self) -> bool:
        return (
            self.table.has_depth
            if self.table
            else bool(self.depth_file) or self.sources[0].has_depth
        )

    @property
    def has_totals(self) -> bool:
        if self.table:
            return k.TOTAL in self.table.sites.marks
        return not all(source.separate_marks for source in self.sources)

    def opened(self) -> Self:
        """Recognise the files from their first lines, and name the columns."""
        if self.columns:
            return self
        sources = tuple(
            open_source(f.url, layout=self.layout, scale=self.scale) for f in self.files
        )
        names = sources[0].columns
        if len(sources) > 1 and not all(
            s.has_depth and s.genomic and len(s.columns) == 1 for s in sources
        ):
            raise InputError(
                f"Only per-site calls with read counts can be added up, as for {self.label}."
            )
        if len({file.url for file in self.files}) < len(self.files):
            raise InputError(
                f"{self.label} lists one file twice, which would count its reads twice."
            )
        if self.name and len(names) != 1:
            raise InputError(
                f"{redact(sources[0].url)} has {len(names)} columns, but one name: {self.name}."
            )
        columns = tuple(name or f"{self.label}_{n}" for n, name in enumerate(names, 1))
        if len(names) == 1:
            columns = (self.name or names[0] or self.label,)
        return replace(self, sources=sources, columns=columns)

    @contextmanager
    def rows(self, threads: int) -> Iterator[Sequence[RowSource]]:
        """Read the files, to be added up."""
        with ExitStack() as stack:
            parts = [stack.enter_context(spilled(s, self.columns, threads)) for s in self.sources]
            if self.depth_file:
                source = open_source(self.depth_file.url, scale="depth")
                names = [name or "" for name in source.columns]
                depths = stack.enter_context(spilled(source, names, threads))
                yield [_with_depths(parts[0], depths, self.sources[0].columns)]
            else:
                yield [self.table] if self.table else parts


def _with_depths(levels: RowSource, depths: RowSource, names: Sequence[str | None]) -> ArrayTable:
    if (
        levels.contigs is not None
        or levels.has_depth
        or depths.columns != tuple(names)
        or not np.array_equal(levels.features(), depths.features())
    ):
        raise InputError(
            f"{depths.name} must be a labelled matrix with the same rows and columns, in the same "
            f"order, as {levels.name}, which must hold levels without depths."
        )
    arrays = {"level": levels.read().signal, "depth": depths.read().signal}
    return ArrayTable(levels.name, levels.columns, levels.features(), arrays)


def is_store(url: str) -> bool:
    return url.rstrip("/").endswith(".zarr") or (not is_remote(url) and Path(url, ROOT).exists())


def one_file(location: str | os.PathLike[str]) -> File:
    url = absolute(location)
    if is_remote(url):
        files = _remote_files(url, expand=False)
        return files[0] if files else File(url, None)
    try:
        status = Path(url).stat()
    except OSError:
        return File(url, None)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{location} is not a regular file. Save it first; gzip is read as it is.")
    return File(url, f"{status.st_size}-{status.st_mtime_ns}")


def find_files(location: str | os.PathLike[str]) -> list[File]:
    """A file, the matches of a pattern, or the data files under a folder or a prefix."""
    url = absolute(location)
    if is_remote(url):
        files = _remote_files(url, expand=True)
    elif Path(url).is_dir():
        paths = sorted(map(str, filter(Path.is_file, Path(url).rglob("*"))))
        files = [one_file(path) for path in paths if _is_data(path.removeprefix(url))]
    elif glob.has_magic(url) and not Path(url).exists():
        files = [one_file(path) for path in sorted(glob.glob(url, recursive=True))]  # noqa: PTH207
    else:
        return [one_file(url)]
    if not files:
        raise InputError(f"There is no data file at {redact(url)}.")
    return files


def _is_data(relative: str) -> bool:
    """Not an index, a log, a hidden file or a part of a store."""
    name = relative.rpartition("/")[2]
    return "/." not in f"/{relative}" and ".zarr/" not in relative and sample_name(name) != name


def _remote_files(url: str, *, expand: bool) -> list[File]:
    folder = RemoteFolder(url)
    filesystem, path = folder.filesystem()
    with folder.failures("list"):
        if expand and "*" in path:
            found = filesystem.glob(path, detail=True)
        elif not url.endswith("/") and filesystem.isfile(path):
            return [File(url, _remote_stamp(filesystem.info(path)))]
        elif expand:
            found = filesystem.find(path, detail=True)
            found = {p: info for p, info in found.items() if _is_data(p.removeprefix(path))}
        else:
            found = {}
    prefix = url[: url.rindex(path)] if path in url else url.partition("://")[0] + "://"
    return [
        File(prefix + name, _remote_stamp(info))
        for name, info in sorted(found.items())
        if info["type"] == "file"
    ]


def _remote_stamp(info: dict[str, object]) -> str | None:
    """File systems name a file's version differently. Without one, the file is always read."""
    names = ("ETag", "etag", "md5Hash", "mtime", "last_modified", "created")
    version = next((info[name] for name in names if info.get(name)), None)
    return None if version is None else f"{info['size']}-{version}".replace('"', "")
