"""Damages sound files at random. Each must then be read soundly, or refused with a message.

NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python -m tests.formats.fuzz ROUNDS [SEED]
"""

import gzip
import logging
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from hylord_dist.errors import InputError
from hylord_dist.formats import blocks
from hylord_dist.formats.lists import read_cell_type_names
from hylord_dist.formats.manifest import read_manifest
from hylord_dist.formats.names import CPG_LIST, LAYOUT_NAMES, SCALES
from hylord_dist.formats.sheet import read_sample_sheet
from tests.formats.reading import read_whole
from tests.formats.test_side_files import MANIFESTS
from tests.formats.test_tables import SAVED
from tests.formats.writers import NANOPOLISH_HEADER, WRITERS, cpg_sites, sequence

SCRAPS = [
    *(bytes([byte]) for byte in b'\t\n\r ,;"#!.-+eE09\0\xff'),
    *b"NA nan inf 1e999 -1 4294967296 1e-400 0.5.5 m,m,C chr1 \xef\xbb\xbf".split(),
    b"9" * 40,
    b"\t" * 200,
    b"\n" * 200,
]


def sound_files():
    rng = np.random.default_rng(0)
    calls = sequence(cpg_sites(120, rng), rng.random(120), rng)
    texts = [writer.text(calls[writer.forms[0]][:120]) for writer in WRITERS.values()]
    texts += [*SAVED.values(), *MANIFESTS.values(), "sample,file,age\na,a.bed,1\nb,b.bed,2\n"]
    for head, row in (
        (NANOPOLISH_HEADER, "c\t50\t57\t3\t12\t9\t0.750\tAACGACGCGTTACGTTTTT\n"),
        ("", "chr1\t5\t6\tm\t50.5\tNA\t100\n"),
        ("", "chr1\t5\t6\tm\n"),
        ("chr,start,end,a,b\n", "chr1,5,600,0.123456789012345,1\n"),
        ("chr\tstart\tend\ta_METH\ta_DEPTH\n", "chr1\t5\t600\t2.5\t7\n"),
        ("id\ta\tb\n", '"cg1"\t-0.5\t1e3\n'),
    ):
        texts += [head + row, head + row * 150]
    return [text.encode() for text in texts]


def damage(data, files, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 8])):
        at = chance.randrange(1 + min(len(data), chance.choice([200, len(data), len(data)])))
        other = chance.choice(files)
        scrap = chance.choice([*SCRAPS, b"", chance.randbytes(3), other[-chance.randrange(200) :]])
        data[at : at + chance.choice([0, 0, 1, 1, 1, 4, 70, len(data)])] = scrap
    if chance.random() < 0.05:
        packed = gzip.compress(data, mtime=0)
        return damage(packed, files, chance) if chance.random() < 0.5 else packed
    return bytes(data)


def check(path, chance):
    if chance.random() < 0.1:
        chance.choice([read_manifest, read_sample_sheet, read_cell_type_names])(str(path))
        return
    layout = chance.choice([*LAYOUT_NAMES, CPG_LIST]) if chance.random() < 0.2 else None
    scale = chance.choice(SCALES) if chance.random() < 0.2 else None
    found = read_whole(path, chance.choice([1, 2]), layout=layout, scale=scale)
    assert not np.isinf(found.levels).any()
    if found.reading.quantity == "methylation":
        assert not ((found.levels < 0) | (found.levels > 1)).any()


def fuzz(rounds, seed=0):
    chance, files, outcomes = random.Random(seed), sound_files(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "damaged"
        for _ in range(rounds):
            # Small blocks put rows at the ends of the buffers, where a stray index shows.
            blocks.BLOCK_SIZE = chance.choice([256, 1000, 4096])
            path.write_bytes(damage(chance.choice(files), files, chance))
            try:
                check(path, chance)
                outcomes["read"] += 1
            except InputError as error:
                assert str(path) in str(error)
                outcomes["refused"] += 1
            except Exception as error:
                error.add_note(f"The file was {path.read_bytes()!r}")
                raise
    return outcomes


if __name__ == "__main__":
    logging.disable()
    print(*fuzz(*map(int, sys.argv[1:])).most_common())
