"""A file's rows, a block at a time on each of some threads, with faults traced to their line."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hylord_dist.errors import InputError, redact
from hylord_dist.formats import scanner
from hylord_dist.formats.decimals import LANES
from hylord_dist.formats.head import LINE_TOO_LONG, MAX_LINE, NOT_TEXT, Body, shown
from hylord_dist.formats.streams import Stream, open_stream

BLOCK_SIZE = MAX_LINE

log = logging.getLogger(__name__)


class Fault(Exception):
    """A bad row. Its line in the file is known only once the blocks before it are counted."""

    def __init__(self, order: int, line: int, problem: str) -> None:
        super().__init__(problem)
        self.order, self.line = order, line


class Block:
    """Whole lines of a file. Each thread keeps one, so that its buffers are allocated once."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self.buffer = bytearray(BLOCK_SIZE + scanner.PADDING)
        self.text = np.frombuffer(self.buffer, np.uint8)
        self.order = self.size = self.line_count = 0
        self.set_aside: Counter[str] = Counter()
        self.starts = np.empty(len(self.buffer), np.uint32)
        self.rows = self.starts[:0]
        self._arrays: dict[str, NDArray] = {}

    def array(self, purpose: str, size: int, dtype: DTypeLike) -> NDArray:
        """Room that lasts until the same purpose is asked for again."""
        if purpose not in self._arrays or len(self._arrays[purpose]) < size:
            self._arrays[purpose] = np.empty(size + size // 4, dtype)
        return self._arrays[purpose][:size]

    def split(self, fewest: int) -> int:
        """Find the fields and the rows. Returns the number of comment lines."""
        separator, width = ord(self.body.separator), self.body.width
        lines = self.array("lines", len(self.buffer), np.uint32)
        self.line_count = scanner.find_fields(
            self.text, self.size, separator, ord(self.body.newline), self.starts, lines
        )
        rows = self.array("rows", self.line_count, np.uint32)
        count, comments, ragged = scanner.find_rows(
            self.text, self.starts, lines[: self.line_count + 1], separator, fewest, width, rows
        )
        if ragged >= 0:
            raise Fault(
                self.order,
                ragged,
                f"the row has {lines[ragged + 1] - lines[ragged]} fields where others have "
                f"{width}. The file may be cut short or joined from several. Mend the row.",
            )
        self.rows = rows[:count]
        return comments

    def numbers(self, columns: Sequence[int] | NDArray[np.uint32]) -> NDArray[np.float64]:
        """Shaped (column, row), with NaN where a value is missing. A few junk rows may follow."""
        chosen = np.asarray(columns, np.uint32)
        shape = len(chosen), -(-len(self.rows) // LANES) * LANES
        numbers = self.array("numbers", shape[0] * shape[1], np.float64).reshape(shape)
        bounds = self.array("bounds", 64, np.uint64)
        bad = scanner.parse_numbers(
            self.text, self.starts, self.rows, chosen, ord(self.body.point), bounds, numbers
        )
        if bad >= 0:
            starts = self.starts[: self.rows[-1] + chosen.max() + 1]
            place = int(np.searchsorted(starts, bad, "right")) - 1
            raise self.fault(place, "is not a number. Mend it, or write NA for a missing value.")
        return numbers

    def words(self, column: int, numbered: NDArray[np.uint32]) -> list[int]:
        """Number the distinct texts of a column, and return a field that holds each."""
        table = self.array("table", 2 << len(self.rows).bit_length(), np.uint32)
        table.fill(0)
        codes = self.array("codes", len(self.rows) + 1, np.uint64)
        examples = self.array("examples", len(codes), np.uint32)
        count = scanner.find_words(
            self.text, self.starts, self.rows, column, table, codes, examples, numbered
        )
        return examples[1 : count + 1].tolist()

    def cells(self, fields: Sequence[int] | NDArray[np.integer]) -> list[str]:
        places = np.asarray(fields, np.int64)
        bounds = zip(self.starts[places].tolist(), self.starts[places + 1].tolist(), strict=True)
        try:
            return [self.buffer[at : end - 1].decode().strip('" \t\r\n') for at, end in bounds]
        except UnicodeDecodeError:
            first = next(
                place for place in places if "\ufffd" in self._raw(place).decode(errors="replace")
            )
            raise Fault(self.order, self._line_of(first), NOT_TEXT) from None

    def fault(self, place: int, problem: str) -> Fault:
        """What is wrong with a field, as the rest of a sentence that starts with its text."""
        column = place - self.rows[np.searchsorted(self.rows, place, "right") - 1] + 1
        cell = shown(self._raw(place).decode(errors="replace").strip('" \t\r\n'))
        return Fault(self.order, self._line_of(place), f"{cell} in column {column} {problem}")

    def _raw(self, place: int) -> bytearray:
        return self.buffer[self.starts[place] : self.starts[place + 1] - 1]

    def _line_of(self, place: int) -> int:
        return self.buffer.count(ord(self.body.newline), 0, self.starts[place])


@dataclass
class Scan:
    """What a pass over a file counted."""

    body: Body
    rows: int = 0
    comments: int = 0
    set_aside: Counter[str] = field(default_factory=Counter)
    line_counts: dict[int, int] = field(default_factory=dict)

    def explain(self, fault: Fault) -> InputError:
        before = sum(count for order, count in self.line_counts.items() if order < fault.order)
        line = self.body.first_line + before + fault.line
        return InputError(f"{redact(self.body.url)}, line {line}: {fault}")


class _Feeder:
    """Cuts a stream at line ends, for one thread at a time."""

    def __init__(self, stream: Stream, body: Body) -> None:
        self._stream, self._body = stream, body
        self._rest, self._order = b"", 0
        self.finished = self.unterminated = False
        stream.read(body.offset)

    def feed(self, block: Block) -> bool:
        if self.finished:
            return False
        newline = ord(self._body.newline)
        block.order, self._order = self._order, self._order + 1
        size = len(self._rest)
        block.buffer[:size] = self._rest
        size += self._stream.fill(memoryview(block.buffer)[size:BLOCK_SIZE])
        block.size = block.buffer.rfind(newline, 0, size) + 1
        self._rest = bytes(block.buffer[block.size : size])
        if size < BLOCK_SIZE:
            self.finished = True
            if self._rest.strip(b" \t\r\n\x1a"):
                self.unterminated = True
                block.buffer[size] = newline
                block.size = size + 1
        elif not block.size:
            raise Fault(block.order, 0, LINE_TOO_LONG)
        return True


def scan(
    body: Body, handle: Callable[[Block], None], threads: int, fewest: int | None = None
) -> Scan:
    """Hand each block that has rows to `handle`. Of several faults, the first in the file is told.

    Rows have the file's usual number of fields, or as few as `fewest`.
    """
    result = Scan(body)
    faults: list[Fault] = []
    feeding, counting = threading.Lock(), threading.Lock()

    def work(feeder: _Feeder) -> None:
        block = Block(body)
        try:
            while True:
                with feeding:
                    if not feeder.feed(block):
                        break
                comments = block.split(fewest or body.width)
                with counting:
                    result.line_counts[block.order] = block.line_count
                    result.rows += len(block.rows)
                    result.comments += comments
                if len(block.rows):
                    handle(block)
        except Fault as fault:
            faults.append(fault)
        finally:
            feeder.finished = True
        with counting:
            result.set_aside += block.set_aside

    with open_stream(body.url) as stream, ThreadPoolExecutor(max(1, threads - 1)) as pool:
        feeder = _Feeder(stream, body)
        others = [pool.submit(work, feeder) for _ in range(threads - 1)]
        work(feeder)
        for other in others:
            other.result()
    if faults:
        raise result.explain(min(faults, key=lambda fault: fault.order))
    if feeder.unterminated:
        log.warning("%s has no newline at its end. Check that it is whole.", redact(body.url))
    return result
