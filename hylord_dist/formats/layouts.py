"""Where each caller puts what. Columns are counted from 0."""

from dataclasses import dataclass, replace

from hylord_dist.formats.names import CPG_LIST


@dataclass(frozen=True)
class Layout:
    name: str
    contig: int = 0
    start: int = 1
    end: int | None = 2
    # The number of the first base of a contig.
    base: int = 0
    # The least and the most of end - start.
    span: tuple[int, int] = (1, 2)
    # Without a strand column: whether a row narrower than 2 is one cytosine of either strand.
    unlabelled: bool = False
    code: int | None = None
    strand: int | None = None
    context: int | None = None
    # The level, and its value at a fully modified site. Beside counts it is only a check.
    level: int | None = None
    full: float = 100.0
    modified: int | None = None
    # Up to two counts that make the depth when added to `modified`.
    others: tuple[int, ...] = ()
    depth: int | None = None
    # The thousandths of `depth` that were usable calls.
    usable: int | None = None
    # The number of CpGs that the row's counts are summed over, and the sequence that holds them.
    group: int | None = None
    sequence: int | None = None
    # Whether cells after the last described column may be empty.
    loose: bool = False

    @property
    def width(self) -> int:
        """The fewest columns that a file can have."""
        places = (self.start, self.end, self.code, self.strand, self.context, self.level)
        counts = (self.modified, *self.others, self.depth, self.sequence)
        return 1 + max(column for column in (*places, *counts) if column is not None)


MODKIT = Layout("modkit", code=3, strand=5, depth=9, level=10, modified=11, others=(12, 13))
MODKIT_CUT = replace(MODKIT, modified=None, others=())
MODBAM2BED_SHORT = Layout("modbam2bed", code=3, strand=5, depth=9, usable=4, level=10)
MODBAM2BED = Layout("modbam2bed", code=3, strand=5, level=10, modified=12, others=(11,))
MODBAM2BED_OTHER_MARKS = replace(MODBAM2BED, others=(11, 15))
ENCODE = Layout("encode", strand=5, depth=9, level=10)
PB_MODEL = Layout("pb-cpg-tools", level=3, depth=5)
PB_COUNT = replace(PB_MODEL, modified=6, others=(7,))
BISMARK_COV = Layout(
    "bismark-cov", base=1, span=(0, 0), unlabelled=True, level=3, modified=4, others=(5,)
)
BISMARK_COV_ZERO = replace(BISMARK_COV, name="bismark-cov-zero", base=0, span=(1, 2))
BISMARK_COV_MERGED = replace(BISMARK_COV, name="bismark-cov-merged", span=(1, 1), unlabelled=False)
BISMARK_REPORT = Layout(
    "bismark-report", end=None, base=1, strand=2, modified=3, others=(4,), context=5, loose=True
)
BISMARK_REPORT_ZERO = replace(BISMARK_REPORT, name="bismark-report-zero", base=0)
METHYLDACKEL = replace(BISMARK_COV_ZERO, name="methyldackel")
BEDGRAPH = Layout("bedgraph", unlabelled=True)
METHYLKIT = Layout("methylkit", contig=1, start=2, end=None, base=1, strand=3, depth=4, level=5)
NANOPOLISH = Layout(
    "nanopolish", span=(0, 10**6), group=3, depth=4, modified=5, level=6, full=1.0, sequence=7
)
BISCUIT = Layout("biscuit", unlabelled=True, level=3, full=1.0, depth=4)
BISCUIT_CONTEXT = replace(BISCUIT, context=4, level=7, depth=8)
BISCUIT_COUNTS = replace(BISMARK_COV_ZERO, name="biscuit")
BISCUIT_CONTEXT_COUNTS = replace(BISCUIT_COUNTS, context=4, level=7, modified=8, others=(9,))

# The callers whose columns do not depend on their options.
FIXED = {
    layout.name: layout
    for layout in (
        ENCODE,
        BISMARK_COV,
        BISMARK_COV_ZERO,
        BISMARK_COV_MERGED,
        BISMARK_REPORT,
        BISMARK_REPORT_ZERO,
        METHYLDACKEL,
        BEDGRAPH,
        METHYLKIT,
        NANOPOLISH,
    )
}

SITES = Layout("sites")
MARKED_LIST = Layout(CPG_LIST, code=3)
PLAIN_LIST = Layout(CPG_LIST)
