"""A command's answer, whose xarray form is built only on request.

Importing xarray takes as long as reading a sample, and the command line seldom needs it.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ParamSpec, Self

from hylord_dist.report.table import Proportions

if TYPE_CHECKING:
    import xarray as xr

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Answer:
    dataset: Callable[[], "xr.Dataset"]
    samples_failed: int = 0
    at_hand: Proportions | None = None

    @classmethod
    def of(cls, result: "xr.Dataset") -> Self:
        return cls(lambda: result, result.attrs.get("samples_failed", 0))

    def proportions(self) -> Proportions:
        return self.at_hand or Proportions.of(self.dataset())


def returning_xarray(
    command: Callable[Arguments, Answer], name: str
) -> Callable[Arguments, "xr.Dataset"]:
    """The public form of a command."""

    @functools.wraps(command)
    def public(*args: Arguments.args, **kwargs: Arguments.kwargs) -> "xr.Dataset":
        return command(*args, **kwargs).dataset()

    public.__name__ = public.__qualname__ = name
    signature = inspect.signature(command).replace(return_annotation="xarray.Dataset")
    public.__dict__["__signature__"] = signature
    return public
