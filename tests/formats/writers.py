"""One sample's calls, written as each caller would write them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Call(NamedTuple):
    """A cytosine on strand `+` or `-`, or a whole CpG with strand `.`. Positions count from 0."""

    contig: str
    at: int
    strand: str
    modified: int
    depth: int

    @property
    def plain(self):
        return self.depth - self.modified

    @property
    def percent(self):
        return 100 * self.modified / self.depth

    @property
    def end(self):
        return self.at + (2 if self.strand == "." else 1)

    @property
    def base(self):
        return "G" if self.strand == "-" else "C"


def tabs(*cells):
    return "\t".join(map(str, cells))


def modkit(c, code="C", separator="\t"):
    place = (c.at, c.at + 1)
    counts = (c.depth, f"{c.percent:.2f}", c.modified, c.plain, 0, 0, 1, 0, 2)
    bed = tabs(c.contig, *place, code, c.depth, c.strand, *place, "255,0,0")
    return bed + "\t" + separator.join(map(str, counts))


def modbam2bed(c, *extended):
    """One more read than was called covers each site."""
    score, place = 1000 * c.depth // (c.depth + 1), (c.at, c.end)
    bed = (c.contig, *place, "5mC", score, c.strand, *place, "0,0,0")
    return tabs(*bed, c.depth + 1, f"{c.percent:.2f}", *extended)


def encode(c):
    bed = (c.contig, c.at, c.end, ".", min(c.depth, 1000), c.strand, c.at, c.end)
    return tabs(*bed, f"{round(2.55 * c.percent)},255,0", c.depth, round(c.percent))


def pacbio(c, *last):
    level = f"{c.percent:.1f}"
    return tabs(c.contig, c.at, c.at + 1, level, "Total", c.depth, c.modified, c.plain, *last)


def coverage(c, start, end, percent):
    return tabs(c.contig, start, end, percent, c.modified, c.plain)


def report(c, base):
    return tabs(c.contig, c.at + base, c.strand, c.modified, c.plain, "CG", "CGT")


def methylkit(c):
    strand = "R" if c.strand == "-" else "F"
    levels = f"{c.percent:6.2f}", f"{100 - c.percent:6.2f}"
    return tabs(f"{c.contig}.{c.at + 1}", c.contig, c.at + 1, strand, c.depth, *levels)


def nanopolish(c):
    level = f"{c.percent / 100:.3f}"
    return tabs(c.contig, c.at, c.at, 1, c.depth, c.modified, level, "TATCTCGCAAC")


@dataclass(frozen=True)
class Writer:
    layout: str
    row: Callable[[Call], str]
    head: str = ""
    # Which of stranded and merged rows the caller can write.
    forms: tuple[str, ...] = ("stranded", "merged")
    labels_strands: bool = False
    needs_name: bool = False

    def text(self, calls):
        return self.head + "".join(self.row(call) + "\n" for call in calls)


STRANDED, MERGED = ("stranded",), ("merged",)
MODKIT_HEADER = (
    "#chrom chromStart chromEnd name score strand thickStart thickEnd color valid_coverage "
    "percent_modified count_modified count_canonical count_other_mod count_delete count_fail "
    "count_diff count_nocall\n"
).replace(" ", "\t")
PACBIO_HEADER = "##pileup-mode=model\n" + (
    "#chrom begin end mod_score type cov est_mod_count est_unmod_count discretized_mod_score\n"
).replace(" ", "\t")
NANOPOLISH_HEADER = (
    "chromosome start end num_motifs_in_group called_sites called_sites_methylated "
    "methylated_frequency group_sequence\n"
).replace(" ", "\t")
DACKEL_TRACK = 'track type="bedGraph" description="sample CpG methylation {}"\n'

WRITERS = {
    "modkit": Writer("modkit", modkit, labels_strands=True),
    "modkit, spaces": Writer("modkit", lambda c: modkit(c, separator=" "), labels_strands=True),
    "modkit, header and motifs": Writer(
        "modkit", lambda c: modkit(c, "C,CG,0"), MODKIT_HEADER, labels_strands=True
    ),
    "modbam2bed": Writer("modbam2bed", modbam2bed, labels_strands=True),
    "modbam2bed, extended": Writer(
        "modbam2bed", lambda c: modbam2bed(c, c.plain, c.modified, 1, 0, 0), labels_strands=True
    ),
    "ENCODE": Writer("encode", encode, forms=STRANDED, labels_strands=True),
    "pb-CpG-tools, model": Writer(
        "pb-cpg-tools", lambda c: pacbio(c, f"{c.percent:.1f}"), PACBIO_HEADER, MERGED
    ),
    "pb-CpG-tools, count": Writer("pb-cpg-tools", lambda c: pacbio(c, ".", 0.125), forms=MERGED),
    "Bismark coverage": Writer(
        "bismark-cov",
        lambda c: coverage(c, c.at + 1, c.at + 1, f"{c.percent:.15g}"),
        forms=STRANDED,
    ),
    "Bismark coverage, zero-based": Writer(
        "bismark-cov-zero", lambda c: coverage(c, c.at, c.end, f"{c.percent:.15g}"), needs_name=True
    ),
    "Bismark coverage, merged": Writer(
        "bismark-cov-merged",
        lambda c: coverage(c, c.at + 1, c.at + 2, f"{c.percent:.6f}"),
        forms=MERGED,
        needs_name=True,
    ),
    "Bismark report": Writer(
        "bismark-report", lambda c: report(c, 1), forms=STRANDED, labels_strands=True
    ),
    "Bismark report, zero-based": Writer(
        "bismark-report-zero",
        lambda c: report(c, 0),
        forms=STRANDED,
        labels_strands=True,
        needs_name=True,
    ),
    "Bismark bedGraph": Writer(
        "bedgraph",
        lambda c: tabs(c.contig, c.at, c.end, f"{c.percent:.15g}"),
        "track type=bedGraph\n",
        STRANDED,
    ),
    "MethylDackel": Writer(
        "methyldackel",
        lambda c: coverage(c, c.at, c.end, int(c.percent)),
        DACKEL_TRACK.format("levels"),
    ),
    "MethylDackel, fractions": Writer(
        "bedgraph",
        lambda c: tabs(c.contig, c.at, c.end, f"{c.percent / 100:.6f}"),
        DACKEL_TRACK.format("fractions"),
    ),
    "methylKit": Writer(
        "methylkit",
        methylkit,
        "chrBase\tchr\tbase\tstrand\tcoverage\tfreqC\tfreqT\n",
        labels_strands=True,
    ),
    "nanopolish": Writer("nanopolish", nanopolish, NANOPOLISH_HEADER, MERGED),
    "BISCUIT": Writer(
        "biscuit",
        lambda c: tabs(c.contig, c.at, c.end, f"{c.percent / 100:.3f}", c.depth),
    ),
    "BISCUIT, contexts": Writer(
        "biscuit",
        lambda c: tabs(
            c.contig, c.at, c.end, c.base, "CG", "CG", "AACGT", f"{c.percent / 100:.3f}", c.depth
        ),
        forms=STRANDED,
    ),
}


def cpg_sites(count, rng, contigs=("chr1", "chr10", "chrX", "chrUn_KI270302v1")):
    """Spread over 200 million bases, so that positions have as many digits as real ones."""
    each = count // len(contigs)
    return [
        (contig, int(at))
        for contig in contigs
        for at in np.cumsum(rng.integers(4, 400_000_000 // each, each))
    ]


def sequence(sites, levels, rng, depth=15):
    """The same reads as stranded and as merged calls."""
    depths = 1 + rng.poisson(depth, (len(sites), 2))
    modified = rng.binomial(depths, np.asarray(levels)[:, None])
    calls = {"stranded": [], "merged": []}
    for (contig, at), m, d in zip(sites, modified.tolist(), depths.tolist(), strict=True):
        calls["stranded"].append(Call(contig, at, "+", m[0], d[0]))
        calls["stranded"].append(Call(contig, at + 1, "-", m[1], d[1]))
        calls["merged"].append(Call(contig, at, ".", sum(m), sum(d)))
    return calls
