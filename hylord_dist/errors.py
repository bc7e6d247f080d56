"""Failures that a user can act on. The command line prints the message and exits with the code."""

import re


class HylordError(Exception):
    """The base of every failure that this package explains."""

    exit_code = 1


class InputError(HylordError, ValueError):
    """A file or an option is wrong. Running again will not help."""

    exit_code = 2


class DamagedStoreError(HylordError):
    """An object of a store is missing or fails its checksum."""

    exit_code = 4


class UnavailableError(HylordError):
    """Storage, a cluster or a lock could not be had. Running again may help."""

    exit_code = 75


class SamplesFailedError(HylordError):
    """Some samples failed, and the others were kept."""

    exit_code = 3


def redact(text: str) -> str:
    """The text without the passwords and signed queries of any URLs in it."""
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", re.sub(r"(?<=://)[^\s/]*@", "", text))
