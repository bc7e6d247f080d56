import numpy as np
import pytest

from benchmarks.expression import COMPOSITIONS, FAMILIES, rmse, simulate
from hylord_dist import complete, mix
from tests.expression.conftest import make_mixture, read


@pytest.mark.parametrize(
    ("name", "most"), [("GSE19830", 0.045), ("GSE118767_cellmix", 0.09), ("GSE118767_rnamix", 0.09)]
)
def test_public_mixtures(public, name, most):
    result = complete(public / name / "bulk.tsv.gz", 3)
    truth = read(public / name / "truth.tsv").loc[result["sample"].values]
    assert rmse(result["proportion"], truth) <= most
    assert result.attrs["suggested_cell_types"] == 3
    assert (result.attrs["saturated_genes"] > 0) == (name == "GSE19830")


@pytest.mark.parametrize("types", [2, 4, 8])
def test_it_beats_clusdec_on_simulations(types):
    errors = []
    for family, composition in zip(FAMILIES, COMPOSITIONS * 2, strict=True):
        values, truth = simulate(family, types, composition, seed=7, genes=2000)
        results = [complete(values, types, method=method) for method in ("simplex", "clusdec")]
        errors.append([rmse(result["proportion"], truth) for result in results])
    default, clusdec = np.mean(errors, axis=0)
    assert default < clusdec


def test_without_noise_everything_is_recovered():
    bulk, profiles, truth, markers = make_mixture(noise=0)
    result = complete(bulk, 3)
    np.testing.assert_allclose(result["proportion"], truth, atol=1e-4)
    np.testing.assert_allclose(result["profile"], profiles, rtol=1e-3, atol=0.5)
    for found, planted in zip(result["signature_gene"].values, markers.values(), strict=True):
        assert set(found) <= set(planted)
    assert result.attrs["suggested_cell_types"] == 3
    assert set(result["flag"].values) == {""}


def test_the_accuracy_can_be_worked_out_from_the_result(mixture):
    result = complete(mixture.bulk, 3, top_genes=700, scale_factors=[1, 2, 3])
    fitted = mix(result["profile"], result["proportion"]) * result["sample_scale"]
    errors = (np.log2(mixture.bulk + 1) - np.log2(fitted.values + 1))[result["gene_used"].values]
    assert len(errors) == 700
    assert result.attrs["log_frobenius"] == pytest.approx(np.linalg.norm(errors), rel=1e-2)


def test_the_order_of_genes_and_samples_changes_nothing(mixture):
    shuffled = mixture.bulk.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1)
    expected, result = complete(mixture.bulk, 3), complete(shuffled, 3)
    np.testing.assert_allclose(
        result["proportion"].reindex_like(expected), expected["proportion"], atol=1e-4
    )


def test_library_sizes_are_removed(mixture):
    sizes = np.random.default_rng(0).lognormal(0, 1, 24)
    counts = np.random.default_rng(1).poisson(mixture.bulk * sizes)
    result = complete(counts, 3)
    assert result.attrs["library_sizes_equalised"]
    np.testing.assert_allclose(result["proportion"], mixture.truth, atol=0.03)


def test_totals_that_follow_composition_give_each_types_scale(mixture):
    yields = np.array([1, 1, 4])
    bulk = mix(mixture.profiles * yields, mixture.truth, noise=0.03)
    result = complete(bulk, 3)
    assert not result.attrs["library_sizes_equalised"]
    np.testing.assert_allclose(result["proportion"], mixture.truth, atol=0.02)
    shares = mixture.truth * yields
    shares = shares.div(shares.sum(axis=1), axis=0)
    assert rmse(complete(bulk, 3, library_sizes="equalise")["proportion"], shares) < 0.01


def test_scale_factors_turn_signal_into_cells(mixture):
    yields = {"lung": 4, "liver": 1, "brain": 2}
    counts = mix(mixture.profiles.mul(yields), mixture.truth, library_size=1e6)
    plain = complete(counts, markers=mixture.markers)
    scaled = complete(counts, markers=mixture.markers, scale_factors=yields)
    assert abs(plain["proportion"] - mixture.truth.values).max() > 0.2
    np.testing.assert_allclose(scaled["proportion"], mixture.truth, atol=0.01)


def test_a_rare_type_is_found():
    _, profiles, truth, _ = make_mixture(samples=40)
    truth["lung"] *= 0.05
    truth = truth.div(truth.sum(axis=1), axis=0)
    found = complete(mix(profiles, truth, noise=0.1), 3)["proportion"][:, 2]
    assert truth["lung"].mean() < 0.015
    assert np.corrcoef(found, truth["lung"])[0, 1] > 0.99
    assert abs(found.mean() - truth["lung"].mean()) < 0.015


def test_saturation_is_undone_only_where_it_exists():
    _, profiles, truth, _ = make_mixture(genes=3000, samples=30)
    # Most of the first type's signal is in a few bright genes, as in liver.
    profiles.iloc[:60, 0] *= 40
    profiles *= 1e6 / profiles.sum()
    amounts = mix(profiles, truth)
    random = np.random.default_rng(0)
    noise = random.lognormal(0, 0.03, amounts.shape)
    readings = amounts / (1 + amounts / random.lognormal(np.log(4000), 0.3, (3000, 1))) * noise
    result = complete(readings, 3)
    assert result.attrs["saturated_genes"] > 30
    assert rmse(result["proportion"], truth) < 0.04
    assert complete(amounts * noise, 3).attrs["saturated_genes"] == 0


def test_a_sample_of_another_tissue_is_flagged(mixture):
    bulk = mixture.bulk.copy()
    bulk["s5"] *= np.random.default_rng(0).lognormal(0, 0.7, len(bulk))
    result = complete(bulk, 3)
    assert result["sample"].values[result["flag"] != ""].tolist() == ["s5"]
    others = result["sample"].values != "s5"
    np.testing.assert_allclose(result["proportion"][others], mixture.truth[others], atol=0.03)


def test_too_many_types_are_flagged(mixture):
    result = complete(mixture.bulk, 5)
    assert result.attrs["suggested_cell_types"] == 3
    assert (result["flag"] != "").all()


def test_types_without_pure_markers_are_found_from_the_faces():
    random = np.random.default_rng(0)
    profiles = 1000 * random.dirichlet(np.ones(6), 4000)
    truth = random.dirichlet(np.ones(6), 50)
    assert profiles.max() < 950
    assert rmse(complete(mix(profiles, truth.T, noise=0.01), 6)["proportion"], truth) < 0.02


def test_saturation_is_also_found_beside_pure_samples_and_in_rounded_values(public):
    folder = public / "GSE19830"
    logs = read(folder / "bulk.tsv.gz").join(read(folder / "reference.tsv.gz"))
    truth = np.vstack([read(folder / "truth.tsv"), np.repeat(np.eye(3), 3, axis=0)])
    assert rmse(complete(np.exp2(logs).round(), 3)["proportion"], truth) < 0.045
