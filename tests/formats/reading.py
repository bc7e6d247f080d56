"""A whole file as plain Python values."""

import pickle
from dataclasses import dataclass

import numpy as np

from hylord_dist.formats.recognise import open_source
from hylord_dist.formats.source import Reading, Source
from hylord_dist.kernels import keys


@dataclass
class Whole:
    source: Source
    reading: Reading
    # Names, or (contig, position, strand, mark) with a strand of `+`, `-` or `?`.
    labels: list
    # Shaped (row, column).
    levels: np.ndarray
    depths: np.ndarray | None


def read_whole(path, threads=1, **options):
    source = pickle.loads(pickle.dumps(open_source(str(path), **options)))
    pieces = {}

    def receive(piece):
        labels = list(piece.features)
        if source.genomic:
            parts = (keys.contig_of, keys.position_of, keys.strand_of, keys.mark_of)
            labels = [
                (piece.contigs[contig], at, "+-?"[strand], keys.MARK_NAMES[mark])
                for contig, at, strand, mark in zip(
                    *(part(piece.keys).tolist() for part in parts), strict=True
                )
            ]
        assert (piece.values.depth is not None) == source.has_depth
        assert piece.values.signal.dtype == (np.uint32 if source.has_depth else np.float32)
        assert piece.values.signal.shape == (len(source.columns), len(labels))
        pieces[piece.order] = labels, piece.values.apply(np.copy)

    reading = source.read(receive, threads)
    ordered = [pieces[order] for order in sorted(pieces)]
    none = [np.empty((len(source.columns), 0))]
    levels = np.hstack(none + [values.levels() for _, values in ordered]).T / reading.divisor
    depths = (
        np.hstack(none + [values.depth for _, values in ordered]).T if source.has_depth else None
    )
    labels = [label for names, _ in ordered for label in names]
    assert reading.rows <= len(labels) + sum(reading.set_aside.values())
    return Whole(source, reading, labels, levels, depths)
