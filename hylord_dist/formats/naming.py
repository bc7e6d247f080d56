"""What a file is called as a sample."""

import re
from pathlib import PurePath

from hylord_dist.errors import redact

_EXTENSIONS = re.compile(
    r"(\.(bed|bedmethyl|bedgraph|bg|cov|zero|bismark|methylkit|cpg_report|cx_report"
    r"|cytosinereport|merged_cpg_evidence|tsv|csv|tab|txt|zarr|gz|bgz))+$",
    re.IGNORECASE,
)


def is_url(location: str) -> bool:
    return "://" in location


def sample_name(url: str) -> str:
    """The file's name without its known extensions: `a.rep1.bed.gz` is `a.rep1`."""
    name = PurePath(redact(url)).name
    return _EXTENSIONS.sub("", name) or name
