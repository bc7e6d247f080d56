"""The bytes of a local or remote file, decompressed, with failures that a user can act on."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from io import SEEK_END, BufferedIOBase
from pathlib import Path

from isal import igzip, isal_zlib

from hylord_dist.errors import InputError, UnavailableError, redact
from hylord_dist.formats.naming import is_url

# Real calls and matrices shrink 3 to 30 times. Repeated lines shrink by hundreds.
MAX_EXPANSION = 100
EXPANSION_ALLOWANCE = 64 << 20

_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or a spreadsheet workbook",
    b"\xd0\xcf\x11\xe0": "a spreadsheet workbook",
    b"BZh9": "compressed with bzip2",
    b"\xfd7zX": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"\x26\xfc\x8f\x88": "a bigWig file",
}


class Stream:
    def __init__(self, url: str, stored: BufferedIOBase) -> None:
        self._url, self._stored, self._delivered = url, stored, 0
        opening = stored.read(14)
        magic = opening[:4]
        if magic == _BGZF_END[:4] and opening[12:] == _BGZF_END[12:14]:
            # Cut between two of its blocks, BGZF is still sound gzip.
            stored.seek(max(0, stored.seek(0, SEEK_END) - len(_BGZF_END)))
            if stored.read() != _BGZF_END:
                raise EOFError
        stored.seek(0)
        if magic in _OTHER_FORMATS:
            raise InputError(
                f"{redact(url)} is {_OTHER_FORMATS[magic]}. Save it as text, plain or gzipped."
            )
        self._text = igzip.IGzipFile(fileobj=stored) if magic[:2] == b"\x1f\x8b" else stored

    def fill(self, buffer: memoryview) -> int:
        """Read until the buffer is full or the file ends."""
        size = 0
        while size < len(buffer) and (count := self._readinto(buffer[size:])):
            size += count
        self._delivered += size
        if self._delivered > EXPANSION_ALLOWANCE + MAX_EXPANSION * self._stored.tell():
            raise InputError(
                f"{redact(self._url)} expands to over {MAX_EXPANSION} times its size, which real "
                "data does not. If the file is sound, decompress it first."
            )
        return size

    def read(self, size: int) -> bytes:
        buffer = memoryview(bytearray(size))
        return bytes(buffer[: self.fill(buffer)])

    def _readinto(self, buffer: memoryview) -> int:
        with _explained(self._url):
            return self._text.readinto(buffer)


@contextmanager
def open_stream(url: str) -> Iterator[Stream]:
    with _explained(url):
        stored = _open(url)
    with stored:
        with _explained(url):
            stream = Stream(url, stored)
        yield stream


def _open(url: str) -> BufferedIOBase:
    if is_url(url):
        import fsspec

        try:
            system, path = fsspec.core.url_to_fs(url)
        except (ImportError, ValueError) as error:
            scheme = url.partition("://")[0]
            raise InputError(
                f"{redact(url)} cannot be opened: no installed package reads {scheme}:// URLs. "
                "For S3, install hylord-dist[s3]."
            ) from error
        return system.open(path, "rb")
    if stat.S_ISFIFO(Path(url).stat().st_mode):
        raise InputError(f"{url} is a pipe, which cannot be read twice. Save it to a file first.")
    return Path(url).open("rb")


@contextmanager
def _explained(url: str) -> Iterator[None]:
    name = redact(url)
    try:
        yield
    except InputError:
        raise
    except (EOFError, BadGzipFile, isal_zlib.IsalError):  # type: ignore[misc]
        raise InputError(
            f"{name} is a truncated or damaged gzip file. Copy or compress it again."
        ) from None
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{name} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{name} is a folder. Name the files in it.") from None
    except PermissionError:
        raise InputError(f"{name} cannot be read: permission denied.") from None
    except Exception as error:
        if is_url(url):
            # Each storage client has its own exceptions, and their text may hold the signed URL.
            raise UnavailableError(
                f"{name} could not be read ({type(error).__name__}). Check the storage service "
                "and the credentials, and run again."
            ) from None
        if isinstance(error, OSError):
            raise InputError(f"{name} cannot be read: {error.strerror or error}.") from None
        raise
