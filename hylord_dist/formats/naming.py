"""What a file is called, as a sample and in messages."""

import re
from pathlib import PurePath

_EXTENSIONS = re.compile(
    r"(\.(bed|bedmethyl|bedgraph|bg|cov|zero|bismark|methylkit|cpg_report|cx_report"
    r"|cytosinereport|merged_cpg_evidence|tsv|csv|tab|txt|zarr|gz|bgz))+$",
    re.IGNORECASE,
)


def is_url(location: str) -> bool:
    return "://" in location


def redact(url: str) -> str:
    """A location without the user, password or signed query that a URL may carry."""
    if not is_url(url):
        return url
    return re.sub(r"://[^/]*@", "://", url).partition("?")[0]


def sample_name(url: str) -> str:
    """The file's name without its known extensions: `a.rep1.bed.gz` is `a.rep1`."""
    name = PurePath(redact(url)).name
    return _EXTENSIONS.sub("", name) or name
