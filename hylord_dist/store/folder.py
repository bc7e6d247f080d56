"""Objects under one prefix, on a disk or behind an fsspec URL. Each write is atomic."""

import errno
import os
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from hylord_dist.errors import HylordError, InputError, UnavailableError, redact


class Folder(ABC):
    """Scratch folders are not `durable`: they skip compression and flushing to the disk."""

    def __init__(self, url: str, durable: bool = True) -> None:
        self.url = url.rstrip("/") or "/"
        self.durable = durable

    def __str__(self) -> str:
        return redact(self.url)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Folder) and self.url == other.url

    def __hash__(self) -> int:
        return hash(self.url)

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.url}/{name}", self.durable)

    def get(self, key: str) -> bytes | None:
        return next(self.get_each([key]))

    @abstractmethod
    def get_each(self, keys: Sequence[str]) -> Iterator[bytes | None]:
        """The objects in order, with None for one that does not exist."""

    def put(self, key: str, data: bytes) -> None:
        self.put_parts(key, [data])

    @abstractmethod
    def put_parts(self, key: str, parts: Iterable[bytes]) -> None:
        """Write an object that appears only once it is whole."""

    @abstractmethod
    def has(self, key: str) -> bool: ...

    @abstractmethod
    def names(self) -> list[str]:
        """What lies directly in the folder."""

    @abstractmethod
    def remove(self, key: str = "") -> None:
        """Remove an object or all that is under a prefix, if there is any."""

    @abstractmethod
    def move_in(self, source: Self, prefixes: Sequence[tuple[str, str]]) -> None:
        """Bring what is under each first prefix of `source` to the second. This is not atomic."""

    @contextmanager
    def failures(self, action: str) -> Iterator[None]:
        try:
            yield
        except (HylordError, MemoryError):
            raise
        # Object stores' clients have many error types, and no common base.
        except Exception as error:
            kind = InputError if _is_mistake(error) else UnavailableError
            raise kind(redact(f"Cannot {action} {self}: {error}")) from None


def _is_mistake(error: Exception) -> bool:
    """Whether the user must change something, rather than try again."""
    # botocore's errors go by name, as it is not always installed.
    names = {type(error).__name__, type(error.__cause__).__name__}
    return (
        isinstance(error, PermissionError | NotADirectoryError | IsADirectoryError)
        or getattr(error, "errno", None) == errno.EROFS
        or bool(names & {"NoCredentialsError", "PartialCredentialsError", "NoSuchBucket"})
    )


class DiskFolder(Folder):
    def get_each(self, keys: Sequence[str]) -> Iterator[bytes | None]:
        for key in keys:
            data = None
            with self.failures("read"), suppress(FileNotFoundError, NotADirectoryError):
                data = Path(self.url, key).read_bytes()
            yield data

    def has(self, key: str) -> bool:
        with self.failures("read"):
            return Path(self.url, key).exists()

    def put_parts(self, key: str, parts: Iterable[bytes]) -> None:
        path = Path(self.url, key)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        with self.failures("write to"):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with partial.open("wb") as file:
                    file.writelines(parts)
                self._flush(partial)
                partial.replace(path)
            except BaseException:
                partial.unlink(missing_ok=True)
                raise
            self._flush(path.parent)

    def names(self) -> list[str]:
        with self.failures("list"), suppress(FileNotFoundError):
            return sorted(path.name for path in Path(self.url).iterdir())
        return []

    def remove(self, key: str = "") -> None:
        path = Path(self.url, key)
        with self.failures("clear"), suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def move_in(self, source: Self, prefixes: Sequence[tuple[str, str]]) -> None:
        with self.failures("write to"):
            for old, new in prefixes:
                self.remove(new)
                Path(self.url, new).parent.mkdir(parents=True, exist_ok=True)
                Path(source.url, old).rename(Path(self.url, new))
            for parent in {parent for _, new in prefixes for parent in Path(new).parents}:
                self._flush(self.url / parent)

    def _flush(self, path: Path) -> None:
        if self.durable:
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


class RemoteFolder(Folder):
    def filesystem(self) -> tuple[Any, str]:
        """The fsspec file system, and this folder's path on it."""
        from fsspec import url_to_fs

        try:
            return url_to_fs(self.url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(redact(f"Cannot open {self}: {error}")) from None

    def get_each(self, keys: Sequence[str]) -> Iterator[bytes | None]:
        filesystem, root = self.filesystem()
        paths = [f"{root}/{key}" for key in keys]
        with self.failures("read"):
            found = filesystem.cat_ranges(paths, None, None, on_error="return") if paths else []
            for data in found:
                if isinstance(data, Exception) and not isinstance(data, FileNotFoundError):
                    raise data
        return (None if isinstance(data, Exception) else data for data in found)

    def put(self, key: str, data: bytes) -> None:
        filesystem, root = self.filesystem()
        with self.failures("write to"):
            filesystem.pipe_file(f"{root}/{key}", data)

    def put_parts(self, key: str, parts: Iterable[bytes]) -> None:
        filesystem, root = self.filesystem()
        with self.failures("write to"), tempfile.NamedTemporaryFile() as file:
            file.writelines(parts)
            file.flush()
            filesystem.put_file(file.name, f"{root}/{key}")

    def has(self, key: str) -> bool:
        filesystem, root = self.filesystem()
        with self.failures("read"):
            return filesystem.exists(f"{root}/{key}")

    def names(self) -> list[str]:
        filesystem, root = self.filesystem()
        with self.failures("list"), suppress(FileNotFoundError):
            paths = filesystem.ls(root, detail=False)
            return sorted(p.rstrip("/").rpartition("/")[2] for p in paths if p.rstrip("/") != root)
        return []

    def remove(self, key: str = "") -> None:
        filesystem, root = self.filesystem()
        with self.failures("clear"), suppress(FileNotFoundError):
            if paths := filesystem.find(f"{root}/{key}".rstrip("/")):
                filesystem.rm(paths)

    def move_in(self, source: Self, prefixes: Sequence[tuple[str, str]]) -> None:
        filesystem, root = self.filesystem()
        _, source_root = source.filesystem()
        destinations = dict(prefixes)
        olds, news = [], []
        with self.failures("write to"):
            for path in filesystem.find(source_root):
                prefix, _, name = path.removeprefix(f"{source_root}/").rpartition("/")
                if prefix in destinations:
                    olds.append(path)
                    news.append(f"{root}/{destinations[prefix]}/{name}")
            if len({old.rpartition("/")[0] for old in olds}) < len(destinations):
                raise FileNotFoundError(f"staged objects are gone from {source}")
            filesystem.copy(olds, news, on_error="raise")


def is_remote(url: str) -> bool:
    return "://" in url and not url.startswith("file://")


def absolute(url: str | os.PathLike[str]) -> str:
    """A location that means the same on a worker with another working directory."""
    url = os.fspath(url)
    return url if is_remote(url) else str(Path(url.removeprefix("file://")).expanduser().absolute())


def folder_at(url: str | os.PathLike[str], durable: bool = True) -> Folder:
    url = absolute(url)
    return (RemoteFolder if is_remote(url) else DiskFolder)(url, durable)


def folder_and_key(url: str | os.PathLike[str]) -> tuple[Folder, str]:
    parent, _, key = absolute(url).rstrip("/").rpartition("/")
    return folder_at(parent or "/"), key
