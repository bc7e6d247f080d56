"""What the words of a row mean: bits of its key, or a reason to set the row aside.

Each function raises ValueError with the rest of a sentence that starts with the word.
"""

import re

from hylord_dist.kernels import keys

_MARKS = {
    "m": keys.METHYL,
    "h": keys.HYDROXY,
    "C": keys.TOTAL,
    "5mC": keys.METHYL,
    "5hmC": keys.HYDROXY,
    "modC": keys.TOTAL,
    # ChEBI numbers, which modkit writes where the BAM file has them.
    "27551": keys.METHYL,
    "76792": keys.HYDROXY,
}
_OTHER_CODE = re.compile(r"[a-zACGTUN]|\d{4,6}|[4-8][a-zA-Z]{2,4}|mod[AGT]|Xao")
_MOTIF = re.compile(r"(\w+),([A-Z]+),(\d{1,3})")
_PATTERN = re.compile(r"[-\w]+,[-\w]+,[ACGT]")
_STRANDS = {**dict.fromkeys("+.F*", keys.FORWARD), **dict.fromkeys("-R", keys.REVERSE)}

OTHER_MODIFICATION = "another modification"
NOT_CPG = "not a CpG"


def is_code(word: str) -> bool:
    """Whether a word names a modification, and could not be a number."""
    patterns = (_OTHER_CODE, _MOTIF, _PATTERN)
    return not word.isdigit() and (word in _MARKS or any(p.fullmatch(word) for p in patterns))


def code_meaning(word: str) -> int | str:
    if _PATTERN.fullmatch(word):
        raise ValueError(
            "is a hemi-methylation pattern, not a methylation level. Use `modkit pileup`, "
            "not `pileup-hemi`."
        )
    motif = _MOTIF.fullmatch(word)
    code = motif[1] if motif else word
    if code in _MARKS:
        # IUPAC letters that cannot be G.
        after = motif[2][int(motif[3]) + 1 :][:1] if motif else ""
        return NOT_CPG if after and after in "ACTHWMY" else _MARKS[code]
    if _OTHER_CODE.fullmatch(code):
        return OTHER_MODIFICATION
    raise ValueError("is not a modification code such as m, h or C. Check the file's layout.")


def strand_meaning(word: str) -> int:
    if word not in _STRANDS:
        raise ValueError("is not a strand: +, - or a dot. Check the file's layout.")
    return _STRANDS[word] << keys.STRAND_SHIFT


def is_strand(word: str) -> bool:
    return word in _STRANDS


def context_meaning(word: str) -> int | str:
    if word in ("CG", "CpG", "HCG", "GCG"):
        return 0
    if re.fullmatch("[ACGHTN]{2,4}|Unknown", word):
        return NOT_CPG
    raise ValueError("is not a context such as CG or CHH. Check the file's layout.")
