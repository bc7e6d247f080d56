"""Marker genes, or whole profiles, are known."""

import numpy as np
import pytest

from hylord_dist import InputError, complete, deconvolve
from tests.expression.conftest import read


def test_dsa_names_the_types_after_their_markers(mixture):
    markers = {
        name: [*genes[:5], f"no {name}"] for name, genes in reversed(mixture.markers.items())
    }
    result = complete(mixture.bulk, markers=markers, top_genes=200)
    assert result["cell_type"].values.tolist() == ["lung", "brain", "liver"]
    np.testing.assert_allclose(result["proportion"], mixture.truth.iloc[:, ::-1], atol=0.03)


@pytest.fixture(scope="module")
def tissues(public):
    folder = public / "GSE19830"
    truth = read(folder / "truth.tsv")
    pure = read(folder / "reference.tsv.gz").T.groupby(lambda name: name.split("_")[0]).mean().T
    return folder / "bulk.tsv.gz", pure[truth.columns], truth


def test_dsa_on_real_tissues(tissues):
    bulk, pure, truth = tissues
    folds = {name: pure[name] - pure.drop(columns=name).max(axis=1) for name in pure}
    markers = {name: list(fold.nlargest(50).index) for name, fold in folds.items()}
    errors = complete(bulk, markers=markers)["proportion"] - truth.values
    assert (errors**2).mean() ** 0.5 < 0.05


def test_a_reference_of_real_tissues_on_either_scale(tissues):
    bulk, pure, truth = tissues
    result = deconvolve(bulk, pure, scale="log2")
    assert ((result["proportion"] - truth.values) ** 2).mean() ** 0.5 < 0.04
    assert set(result["flag"].values) == {""}
    linear = deconvolve(bulk, 2**pure, scale="log2")
    np.testing.assert_allclose(linear["proportion"], result["proportion"], atol=1e-4)


def test_a_reference_survives_units_outliers_gaps_and_order(mixture):
    random = np.random.default_rng(0)
    bulk = mixture.bulk * random.lognormal(0, 2, 24)
    bulk.iloc[::20] *= 30
    bulk = bulk.mask(random.random(bulk.shape) < 0.1)
    bulk["empty"] = 0.0
    parts = [bulk.iloc[:, :10], bulk.iloc[::-1, 10:]]
    result = deconvolve(parts, mixture.profiles.iloc[10:], scale="linear")
    np.testing.assert_allclose(result["proportion"][:24], mixture.truth, atol=0.02)
    assert result["status"].values[23:].tolist() == ["ok", "no marker gene is expressed"]


def test_a_reference_of_counts_is_scaled_to_equal_totals(mixture):
    counts = (mixture.profiles * [1, 10, 3]).round()
    result = deconvolve(mixture.bulk, counts, scale="linear")
    np.testing.assert_allclose(result["proportion"], mixture.truth, atol=0.02)


def test_a_sample_that_the_reference_does_not_explain_is_flagged(mixture):
    bulk = mixture.bulk.assign(s3=np.random.default_rng(0).permutation(mixture.bulk["s3"]))
    result = deconvolve(bulk, mixture.profiles, scale="linear")
    assert result["sample"].values[result["flag"] == "poor fit"].tolist() == ["s3"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda w: w.add_prefix("ENS", axis=0), {}, "share only 0"),
        (lambda w: w.assign(copy=w["lung"] * 2), {}, "cannot tell apart lung, copy"),
        (lambda w: np.log2(w + 1), {}, "--reference-scale"),
        (lambda w: w, {"cell_types": ["lung"]}, "between 2 and"),
        (lambda w: w, {"min_read_depth": 5}, "--min-read-depth does not apply"),
    ],
)
def test_unusable_references_are_refused(mixture, change, options, message):
    with pytest.raises(InputError, match=message):
        deconvolve(mixture.bulk, change(mixture.profiles), scale="linear", **options)
