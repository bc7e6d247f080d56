import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import hylord_dist
from hylord_dist import InputError, complete, mix
from hylord_dist.api.expression_inputs import read_annotation, read_gene_clusters, read_markers
from tests.expression.conftest import make_mixture


def assert_near_truth(result, mixture):
    np.testing.assert_allclose(result["proportion"], mixture.truth, atol=0.025)


def test_tables_stores_and_objects_give_one_answer(mixture, tmp_path):
    expected = complete(mixture.bulk, 3)
    assert_near_truth(expected, mixture)
    mixture.bulk.to_csv(tmp_path / "bulk.csv.gz")
    hylord_dist.ingest(tmp_path / "bulk.csv.gz", tmp_path / "bulk.zarr", scale="linear")
    array = xr.DataArray(mixture.bulk, dims=("gene", "sample"))
    for given_as in (tmp_path / "bulk.csv.gz", tmp_path / "bulk.zarr", array.T, array.chunk(300)):
        result = complete(given_as, 3)
        np.testing.assert_allclose(result["proportion"], expected["proportion"], atol=1e-4)
    with pytest.raises(InputError, match="stored as linear"):
        complete(tmp_path / "bulk.zarr", 3, scale="log2")


@pytest.mark.parametrize("pseudocount", [0, 1])
def test_log2_values_are_recognised(mixture, pseudocount):
    bulk = mixture.bulk.copy()
    bulk.iloc[-1] = 1e-3 - 1e-3 * pseudocount
    result = complete(np.log2(bulk + pseudocount), 3)
    assert result.attrs["scale"] == "log2"
    np.testing.assert_allclose(result["proportion"], complete(bulk, 3)["proportion"], atol=1e-3)


def test_an_unclear_scale_is_asked_for(mixture):
    random = np.random.default_rng(0)
    small = mix(random.uniform(0, 16, (900, 3)), mixture.truth.T.values, noise=0.02)
    for unclear in (np.log(mixture.bulk), mixture.bulk / mixture.bulk.max(axis=None) * 15, small):
        with pytest.raises(InputError, match="--scale log2 or --scale linear"):
            complete(unclear, 3)
    assert_near_truth(complete(mixture.bulk / 1e6, 3, scale="linear"), mixture)
    with pytest.raises(InputError, match="too high for a log2 value"):
        complete(mixture.bulk, 3, scale="log2")


def test_probes_collapse_to_the_most_expressed_of_each_gene(mixture, tmp_path):
    noise = np.random.default_rng(0).uniform(0, 0.5, mixture.bulk.shape)
    parts = {"dim": mixture.bulk * noise, "at": mixture.bulk, "both": mixture.bulk[:50] * 9}
    probes = pd.concat(part.add_suffix(f"_{kind}", axis=0) for kind, part in parts.items())
    genes = [p.split("_")[0] + " /// G1" * p.endswith("both") for p in probes.index]
    lines = [
        f"{probe}\tsome, title\t{gene}\n" for probe, gene in zip(probes.index, genes, strict=True)
    ]
    (tmp_path / "gpl.txt").write_text("#ID = probe\nID\tTitle\tGene Symbol\n" + "".join(lines))
    expected = complete(mixture.bulk, 3)["profile"]
    xr.testing.assert_allclose(
        complete(probes, 3, annotation=tmp_path / "gpl.txt")["profile"], expected, rtol=1e-4
    )
    pd.concat([parts["dim"], parts["at"]]).to_csv(tmp_path / "repeated.csv")
    xr.testing.assert_allclose(
        complete(tmp_path / "repeated.csv", 3)["profile"], expected, rtol=1e-4
    )
    with pytest.raises(InputError, match="--gene-column"):
        complete(probes, 3, annotation=tmp_path / "gpl.txt", gene_column="Entrez")


def test_a_choice_of_samples(mixture):
    wanted = [f"s{n}" for n in range(20, 4, -1)]
    xr.testing.assert_allclose(
        complete(mixture.bulk, 3, samples=wanted)["proportion"],
        complete(mixture.bulk[wanted], 3)["proportion"],
    )


def test_reads_of_no_gene_are_left_out(mixture):
    bulk = mixture.bulk.round()
    bulk.loc["__no_feature"] = np.random.default_rng(0).integers(1e5, 1e6, 24)
    assert_near_truth(complete(bulk, 3), mixture)


def test_missing_values_and_empty_samples_do_not_lose_the_rest(mixture):
    bulk = mixture.bulk.mask(np.random.default_rng(0).random(mixture.bulk.shape) < 0.05)
    bulk["empty"], bulk["absent"] = 0.0, np.nan
    result = complete(bulk, 3)
    assert_near_truth(result.isel(sample=slice(24)), mixture)
    assert result["status"].values[24:].tolist() == [
        "no gene is expressed",
        "most values are missing",
    ]
    assert result["proportion"][24:].isnull().all()
    assert result.attrs["samples_failed"] == 2


def test_small_negative_values_count_as_zero(mixture):
    bulk = mixture.bulk + np.random.default_rng(0).normal(0, 2, mixture.bulk.shape)
    assert (bulk < 0).any(axis=None)
    assert_near_truth(complete(bulk, 3), mixture)


def replicates(bulk, noise):
    scatter = np.random.default_rng(0).lognormal(0, noise, bulk.shape)
    return bulk * 0 + bulk[["s0"]].values * scatter * np.arange(1, 25)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x.sub(x.mean(axis=1), axis=0), {}, "gene 'G0'.*is negative"),
        (lambda x: x.mask(x == x.iloc[7, 2], -9999), {}, r"-9999 \(gene 'G7', sample 's2'\)"),
        (lambda x: x.mask(x == x.iloc[7, 2], np.inf), {}, "not finite"),
        (lambda x: x * np.nan, {}, "no values"),
        (lambda x: x * 0, {}, "0 samples that are not empty"),
        (lambda x: x.iloc[:, :2], {}, "2 samples, and 3 cell types"),
        (lambda x: x.iloc[:2], {}, "2 expressed genes"),
        (lambda x: replicates(x, 0), {}, "do not vary"),
        (lambda x: replicates(x, 0.1), {}, "do not vary"),
        (lambda x: replicates(x, 0.1), {"method": "clusdec"}, "do not vary"),
        (lambda x: x.iloc[:, [0, 1, 0, 1]].set_axis(list("abcd"), axis=1), {}, "mixtures of 2"),
        (lambda x: x, {"samples": ["s1", "nobody"]}, "no column 'nobody'"),
        (lambda x: x, {"annotation": {"1007_s_at": "DDR1"}}, "a gene for none"),
        (lambda x: x, {"scale_factors": [1, 2]}, "one positive number for each"),
        (lambda x: x, {"scale_factors": [1, 0, 2]}, "one positive number for each"),
        (lambda x: x, {"cell_types": 1}, "between 2 and 50"),
        (lambda x: x, {"method": "dsa"}, "--markers"),
        (lambda x: x, {"method": "simplex", "clusters": 5}, "belong to --method clusdec"),
        (lambda x: x, {"clusters": 2}, "between 3 and"),
        (lambda x: x, {"markers": {"a": ["G0"], "b": ["G60"]}}, "markers name 2"),
        (lambda x: x, {"markers": {"a": ["G0"], "b": ["G60"], "c": ["CD3E"]}}, "No marker of c"),
        (lambda x: x, {"markers": {"a": ["G0"], "b": ["G60"], "c": ["G0"]}}, "both a and c"),
    ],
)
def test_refusals_name_the_cause(mixture, change, options, message):
    with pytest.raises(InputError, match=message):
        complete(change(mixture.bulk), **{"cell_types": 3} | options)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 3, 8, 40, 400]),
    st.integers(1, 12),
    st.integers(2, 5),
    st.sampled_from([0, 0.3, 0.9]),
    st.sampled_from([0, 0.05, 0.5]),
    st.sampled_from([1e-6, 1, 1e9]),
    st.sampled_from(["simplex", "clusdec", "dsa"]),
)
def test_any_matrix_gives_proportions_or_a_cause(
    seed, genes, samples, types, zeros, missing, unit, method
):
    random = np.random.default_rng(seed)
    values = random.lognormal(3, 2, (genes, 4)) @ random.dirichlet(np.ones(4), samples).T * unit
    values[random.random(values.shape) < zeros] = 0
    values[random.random(values.shape) < missing] = np.nan
    markers = {f"t{k}": [f"gene_{k + 1}"] for k in range(types)} if method == "dsa" else None
    try:
        result = complete(values, types, method=method, markers=markers, scale="linear")
    except InputError:
        return
    solved = result["status"].values == "ok"
    np.testing.assert_allclose(result["proportion"].values[solved].sum(axis=1), 1)
    assert result["proportion"][~solved].isnull().all()
    assert (result["proportion"][solved] >= 0).all()
    assert (result["profile"] >= 0).all()


@pytest.mark.parametrize(
    "text",
    [
        "T cell\tCD3E\nB cell\tCD19\nT cell\tCD2\n",
        '\ufeff"gene","cell type"\r\n"CD3E","T cell"\r\n"CD19","B cell"\r\nCD2,T cell\r\n,\r\n',
        "# my markers\ncell_type;marker\nT cell;CD3E\nB cell;CD19\nT cell;CD2",
    ],
)
def test_marker_files_as_users_save_them(tmp_path, text):
    (tmp_path / "markers").write_bytes(text.encode())
    markers = read_markers(tmp_path / "markers", {"CD3E", "CD19"})
    assert markers == {"T cell": ["CD3E", "CD2"], "B cell": ["CD19"]}


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([*'\t\n\r,; "#a1\0', "gene", "é", "-2", "1e+09", "///", "NA"])))
def test_any_side_file_is_read_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "side_file"
    path.write_bytes("".join(pieces).encode())
    for read in (
        read_gene_clusters,
        lambda p: read_markers(p, {"a"}),
        lambda p: read_annotation(p, None),
    ):
        try:
            assert all(isinstance(name, str) for name in read(path))
        except InputError as error:
            assert "side_file" in str(error)


def test_mix_is_the_product_and_matches_types_by_name():
    _, profiles, truth, _ = make_mixture()
    expected = profiles.values @ truth.values.T
    np.testing.assert_allclose(mix(profiles.values, truth.values.T), expected)
    for proportions in (truth.iloc[:, ::-1], truth.T.iloc[::-1]):
        np.testing.assert_allclose(mix(profiles, proportions), expected)
    assert mix(profiles, truth)["sample"].values.tolist() == list(truth.index)
    for wrong in (truth.values, truth.rename(columns={"lung": "skin"}), -truth):
        with pytest.raises(InputError):
            mix(profiles, wrong)


def test_mix_adds_the_noise_that_is_asked_for():
    profiles, proportions = np.full((20_000, 2), 50.0), np.full((2, 5), 0.5)
    noisy = mix(profiles, proportions, noise=0.5)
    assert np.log(noisy).std() == pytest.approx(0.5, rel=0.02)
    assert noisy.mean() == pytest.approx(50, rel=0.01)
    counts = mix(profiles, proportions, library_size=2e5)
    assert (counts.mean(), counts.var()) == pytest.approx((10, 10), rel=0.02)
