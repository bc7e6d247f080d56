"""Cell type proportions of bulk samples, from DNA methylation or gene expression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hylord_dist.errors import (
    DamagedStoreError,
    HylordError,
    InputError,
    SamplesFailedError,
    UnavailableError,
)
from hylord_dist.version import __version__

if TYPE_CHECKING:
    from hylord_dist import plot
    from hylord_dist.api.complete import complete, mix
    from hylord_dist.api.deconvolve import deconvolve
    from hylord_dist.api.demo import demo
    from hylord_dist.api.output import open_result, save
    from hylord_dist.api.references import build_reference, markers
    from hylord_dist.api.report import to_pandas, write_report
    from hylord_dist.api.stores import ingest, inspect

__all__ = [
    "DamagedStoreError",
    "HylordError",
    "InputError",
    "SamplesFailedError",
    "UnavailableError",
    "__version__",
    "build_reference",
    "complete",
    "deconvolve",
    "demo",
    "ingest",
    "inspect",
    "markers",
    "mix",
    "open_result",
    "plot",
    "save",
    "to_pandas",
    "write_report",
]

# Functions load on first use, so that the command line starts without the scientific stack.
_MODULES = {
    "build_reference": "references",
    "complete": "complete",
    "deconvolve": "deconvolve",
    "demo": "demo",
    "ingest": "stores",
    "inspect": "stores",
    "markers": "references",
    "mix": "complete",
    "open_result": "output",
    "save": "output",
    "to_pandas": "report",
    "write_report": "report",
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module(f"{__name__}.plot")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.api.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
