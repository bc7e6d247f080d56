"""A result as one HTML page that needs no network.

The template holds the text. The figures are drawn in the browser from the data made here, which
already says how they are grouped, ordered and coloured.
"""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import xarray as xr

from hylord_dist.errors import redact
from hylord_dist.report import colours, grouping, profiles
from hylord_dist.report.estimates import Estimates, Floats, checked, estimates_of, grid_of
from hylord_dist.report.quality import fit_axes, measures_of
from hylord_dist.report.table import delimited
from hylord_dist.version import __version__

SCRIPTS = ("drawing.js", "cohort.js", "samples.js", "profiles.js", "main.js")
MOST_FIELDS = 30
LISTED = 8
LISTED_MATCHES = 3
METHOD_NAMES = {
    "corrected": "least squares, corrected for noise in the reference",
    "hylord": "HyLoRD's least squares",
    "expression": "a fit to an expression reference",
    "simplex": "complete deconvolution by the simplex method",
    "clusdec": "complete deconvolution by ClusDec's method",
    "dsa": "complete deconvolution from marker genes",
}


def page_of(result: xr.Dataset, title: str) -> str:
    result = checked(result)
    estimates = estimates_of(result)
    separation, signatures = profiles.separation_of(result), profiles.signatures_of(result)
    data = _cohort_data(estimates) | _sample_data(result, estimates)
    data |= {
        "separation": _heat_data(separation),
        "signatures": _heat_data(profiles.signature_heat(result)),
        "learned": _heat_data(profiles.learned_heat(result)),
    }
    style, script = _asset("page.css"), "\n".join(map(_asset, SCRIPTS))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    method = str(result.attrs.get("method", ""))
    return environment.from_string(_asset("page.html")).render(
        title=title,
        method="a fit with unknown cell types"
        if "learned" in result
        else METHOD_NAMES.get(method, method),
        data=data,
        summary=_summary(result, estimates),
        pairs=profiles.closest_pairs(separation, LISTED) if separation else [],
        signatures=signatures,
        unknown=_unknown_types(result, estimates),
        provenance=_provenance(result.attrs),
        version=__version__,
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'",
    )


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _scaled(values: Floats, scale: int) -> list[Any]:
    """Whole numbers, which are short in JSON, with None for NaN."""
    finite = np.isfinite(values)
    whole = np.rint(np.where(finite, values, 0) * scale).astype(np.int64).astype(object)
    whole[~finite] = None
    return whole.tolist()


def _rounded(values: np.ndarray) -> list[Any]:
    if values.ndim > 1:
        return [_rounded(row) for row in values]
    if values.dtype.kind not in "fiu":
        return [redact(str(value)) for value in values.tolist()]
    return [
        None if not np.isfinite(value) else float(f"{value:.4g}") if value % 1 else int(value)
        for value in values.tolist()
    ]


def _cohort_data(estimates: Estimates) -> dict[str, Any]:
    fields = [*grouping.useful_fields(estimates)[:MOST_FIELDS], None]
    means = _rounded(estimates.means)
    return {
        "types": [
            {"column": column, "name": estimates.cell_types[column], "mean": means[column]}
            | asdict(style)
            for column, style in colours.type_styles(estimates).items()
        ],
        "groupings": [
            {"field": field, "groups": list(map(_group_data, grouping.groups_of(estimates, field)))}
            for field in fields
        ],
        "named": len(estimates.samples) <= grouping.MOST_NAMED,
        "pooled": len(estimates.samples) > grouping.MOST_BARS,
        "colours": {"muted": colours.MUTED, "flagged": colours.FLAGGED, "shades": colours.SHADES},
    }


def _group_data(group: grouping.Group) -> dict[str, Any]:
    return {
        "name": group.name,
        "size": group.size,
        "bars": [bar.tolist() for bar in group.bars],
        "quartiles": _rounded(group.quartiles),
    }


def _sample_data(result: xr.Dataset, estimates: Estimates) -> dict[str, Any]:
    measures = measures_of(result)
    axes = fit_axes(measures)
    grids = {"lower": estimates.lower, "upper": estimates.upper}
    grids |= {name: grid_of(result, name) for name in ("spread", "true_proportion")}
    return {
        "samples": estimates.samples,
        "problems": estimates.problems,
        "flags": estimates.flags,
        "metadata": list(estimates.metadata.items()),
        "measures": [[m.label, m.meaning, _rounded(m.values)] for m in measures.values()],
        "fit": axes and [[m.label, m.meaning, _rounded(m.values)] for m in axes],
        "millionths": _scaled(estimates.proportion, 10**6),
        "basisPoints": {
            name: _scaled(grid, 10**4) for name, grid in grids.items() if np.isfinite(grid).any()
        },
        # The download's names are quoted here, by the same code as every other table's.
        "cells": {
            "header": delimited([["sample", *estimates.cell_types]]),
            "samples": [delimited([[name]])[:-1] for name in estimates.samples],
        },
    }


def _heat_data(heat: profiles.Heat | None) -> dict[str, Any] | None:
    if heat is None:
        return None
    return vars(heat) | {"values": _rounded(heat.values)}


def _summary(result: xr.Dataset, estimates: Estimates) -> dict[str, Any]:
    solved = estimates.solved
    widths = (estimates.upper - estimates.lower)[solved]
    widths = widths[np.isfinite(widths)]
    flags = [estimates.flags[row] for row in np.flatnonzero(estimates.flagged)]
    causes = [
        (kind, cause, count)
        for kind, texts in (("failed", filter(None, estimates.problems)), ("flagged", flags))
        for cause, count in Counter(texts).most_common()
    ]
    return {
        "samples": len(solved),
        "types": len(estimates.cell_types),
        "solved": int(solved.sum()),
        "flagged": len(flags),
        "width": float(np.median(widths)) if len(widths) else None,
        "error": estimates.error_from(grid_of(result, "true_proportion")),
        "causes": sorted(causes, key=lambda cause: -cause[2])[:LISTED],
        "more_causes": max(len(causes) - LISTED, 0),
    }


def _unknown_types(result: xr.Dataset, estimates: Estimates) -> dict[str, Any] | None:
    if "learned" not in result:
        return None
    matches, means = profiles.atlas_matches(result, LISTED_MATCHES), _rounded(estimates.means)
    evidence = result[[name for name in result if str(name).startswith("evidence_")]]
    return {
        "types": [
            (name, mean, matches.get(name, []))
            for name, mean, learned in zip(
                estimates.cell_types, means, result["learned"].to_numpy(), strict=True
            )
            if learned
        ],
        "evidence": evidence.to_dataframe().reset_index().to_dict("records") if evidence else [],
        "found": result.attrs.get("unknown_types_found"),
        "assumption": result.attrs.get("assumption"),
        "converged": result.attrs.get("converged", True),
    }


def _provenance(attributes: Mapping[str, Any]) -> list[tuple[str, list[tuple[str, str]]]]:
    """The plain attributes, and then each one that is a table of its own."""
    tables: dict[str, dict[str, Any]] = {
        "Run": {name: value for name, value in attributes.items() if not isinstance(value, dict)}
    }
    tables["Run"]["reference checksum"] = attributes.get("settings", {}).get("reference")
    for name, value in attributes.items():
        if isinstance(value, dict) and name not in ("metadata", "hylord_dist", "settings"):
            tables[str(name).replace("_", " ").capitalize()] = value
    shown = (
        (heading, [(name, _shown(value)) for name, value in table.items() if value is not None])
        for heading, table in tables.items()
    )
    return [(heading, rows) for heading, rows in shown if rows]


def _shown(value: object) -> str:
    if isinstance(value, list | tuple):
        more = [f"and {len(value) - LISTED:,} more"] if len(value) > LISTED else []
        return ", ".join([*map(_shown, value[:LISTED]), *more])
    if isinstance(value, dict):
        return redact(json.dumps(value, ensure_ascii=False, default=str))
    return f"{value:.6g}" if isinstance(value, float) else redact(str(value))
