"""What every reader hands on, whatever the layout of the file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from hylord_dist.kernels.keys import Keys
from hylord_dist.kernels.values import Values


@dataclass(frozen=True)
class Piece:
    """The usable rows of a stretch of a file, in the file's order.

    A genomic piece has `keys`, whose contig numbers point into `contigs` (spelled as in the file).
    A piece of a labelled matrix has `features`. `order` grows with the place in the file. The
    arrays may be reused once the function that was given the piece returns.
    """

    order: int
    values: Values
    keys: Keys | None = None
    contigs: Sequence[str] = ()
    features: Sequence[str] = ()


@dataclass
class Reading:
    """What reading a whole file showed."""

    rows: int = 0
    set_aside: dict[str, int] = field(default_factory=dict)
    # Levels are divided by this. It is known only at the end where the file does not state a scale.
    divisor: float = 1.0
    # "methylation" (fractions), or expression on the "log2" or the "linear" scale.
    quantity: str = "methylation"


class Source(Protocol):
    """A file whose layout has been recognised from its first lines. It can be pickled."""

    @property
    def url(self) -> str: ...

    @property
    def layout(self) -> str: ...

    @property
    def genomic(self) -> bool:
        """Whether rows are sites with keys, or named features."""

    @property
    def columns(self) -> tuple[str | None, ...]:
        """A name for each column of values, or None where the file gives none."""

    @property
    def has_depth(self) -> bool: ...

    @property
    def separate_marks(self) -> bool:
        """Whether the first rows tell 5mC from 5hmC, rather than holding their total."""

    def read(self, receive: Callable[[Piece], None], threads: int = 1) -> Reading:
        """Pass every piece to `receive`, from up to `threads` threads at once and in any order."""
