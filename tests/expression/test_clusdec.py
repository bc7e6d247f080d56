import numpy as np
import pytest
from distributed import Client
from scipy.optimize import nnls

from benchmarks.expression import rmse
from hylord_dist import InputError, complete
from tests.expression.conftest import make_mixture, read


@pytest.mark.parametrize("clusters", [5, 10])
def test_scores_and_proportions_match_the_original(public, clusters):
    oracle = public / "GSE19830" / f"oracle_k{clusters}"
    result = complete(oracle.with_name("bulk.tsv.gz"), 3, clusters=f"{oracle}_clusters.tsv.gz")
    scores, proportions = read(f"{oracle}_accuracy.tsv"), read(f"{oracle}_H.tsv")
    assert [",".join(map(str, row)) for row in result["combination_clusters"].values] == list(
        scores.index
    )
    np.testing.assert_allclose(result["sum_to_one_error"], scores["sumToOneError"], rtol=1e-4)
    np.testing.assert_allclose(result["log_frobenius"], scores["LogFrobNorm"], rtol=1e-4)
    expected = proportions[[f"cluster_{number}" for number in result["cluster"].values]]
    np.testing.assert_allclose(result["unscaled_proportion"], expected, rtol=1e-4)
    np.testing.assert_allclose(result["proportion"].sum("cell_type"), 1)


@pytest.mark.parametrize("seed", range(3))
def test_own_clustering_keeps_the_originals_genes_and_accuracy(public, seed):
    folder = public / "GSE19830"
    result = complete(folder / "bulk.tsv.gz", 3, clusters=10, seed=seed)
    used = result["gene"].values[result["gene_used"].values]
    assert set(used) == set(read(folder / "oracle_k10_clusters.tsv.gz").index)
    assert rmse(result["proportion"], read(folder / "truth.tsv")) <= 0.105


def test_every_combination_agrees_with_plain_dsa_even_when_rank_deficient():
    bulk = make_mixture(genes=240, samples=10).bulk
    result = complete(bulk, 4, clusters=6)
    x, deficient = bulk.to_numpy() + 2, 0
    for row, clusters in enumerate(result["combination_clusters"].values):
        means = np.array([x[result["gene_cluster"] == c].mean(axis=0) for c in clusters])
        h = nnls(means.T, np.ones(10))[0][:, None] * means
        deficient += np.linalg.matrix_rank(h) < 4
        w = np.array([nnls(h.T, gene)[0] for gene in x])
        norm = np.linalg.norm(np.log2(x + 1) - np.log2(w @ h + 1))
        assert result["log_frobenius"][row] == pytest.approx(norm, rel=1e-3, abs=1e-3)
    assert deficient >= 3


def test_more_types_than_the_rank_of_the_matrix_do_not_fail():
    result = complete(make_mixture(noise=0).bulk, 5, clusters=7)
    assert np.isfinite(result["log_frobenius"]).all()
    assert (result["flag"] != "").all()


def test_a_chosen_combination_is_used(mixture):
    result = complete(mixture.bulk, 3, clusters=5, combination=[5, 1, 2])
    assert sorted(result["cluster"].values) == [1, 2, 5]
    assert result.attrs["log_frobenius"] == result["log_frobenius"][2]
    with pytest.raises(InputError, match="no cluster 6"):
        complete(mixture.bulk, 3, clusters=5, combination=[1, 2, 6])


def test_too_many_combinations_are_refused_before_the_file_is_opened():
    with pytest.raises(InputError, match=r"10,272,278,170 combinations.*limit is 200,000"):
        complete("absent.tsv", 10, clusters=50)


def test_a_cluster_gives_the_same_table(mixture):
    alone = complete(mixture.bulk, 3, clusters=7)
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=2, processes=False, **loopback) as client:
        together = complete(mixture.bulk, 3, clusters=7)
        assert any("score" in name for name in client.cluster.scheduler.task_prefixes)
    np.testing.assert_allclose(together["log_frobenius"], alone["log_frobenius"], rtol=1e-6)
