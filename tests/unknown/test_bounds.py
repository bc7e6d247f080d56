"""Known purities, and bounds on cell types."""

import numpy as np
import pandas as pd
import pytest

from hylord_dist import InputError
from hylord_dist.api.unknown_bounds import read_limits
from tests.unknown.cases import cohort, rmse, unknown_total

SAMPLES = [f"sample_{number}" for number in range(1, 11)]


@pytest.mark.parametrize("hidden", [1, 2])
def test_known_purities_are_kept(hidden):
    case = cohort(hidden)
    purity = case.truth[:, -hidden:].sum(axis=1)
    result = case.run(bounds=pd.DataFrame({"purity": purity}, SAMPLES))
    np.testing.assert_allclose(unknown_total(result), purity, atol=1e-4)
    assert rmse(case, result) < 0.02


def test_a_bound_holds_for_its_sample_alone(tmp_path):
    case = cohort(1)
    row = case.truth[:, 0].argmax()
    (tmp_path / "bounds.csv").write_text(f"sample,type_1_max,type_2_min\n{SAMPLES[row]},5%,0.5\n")
    result = case.run(bounds=tmp_path / "bounds.csv")
    assert result["proportion"][row, 0] <= 0.05 + 1e-6 < case.truth[row, 0]
    assert result["upper"][row, 0] <= 0.05
    assert result["proportion"][row, 1] >= 0.5 - 1e-6
    change = result["proportion"] - case.run()["proportion"]
    assert np.abs(change.drop_sel(sample=SAMPLES[row])).max() < 1e-6


@pytest.mark.parametrize("first", [-1, -2])
def test_bounds_decide_which_unknown_type_is_which(first):
    case = cohort(2)
    share = case.truth[:3, first]
    bounds = pd.DataFrame({"unknown_cell_type_1": share}, SAMPLES[:3])
    found = case.run(bounds=bounds)["proportion"].sel(cell_type="unknown_cell_type_1")
    assert np.abs(found - case.truth[:, first]).max() < 0.08


@pytest.mark.parametrize(
    "text",
    [
        "Purities, by pathology;;\n;;\nSample;Purity;Type 1 Max\na;0,3;20%\n",
        "purity,,sample,type_1_max,\n0.3,,a,0.2,\n",
        ",purity,type_1_max\na,0.3,0.2\n",
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "bounds.csv").write_text(text)
    limits = read_limits(tmp_path / "bounds.csv", ["a"], ["type_1", "type_2", "other"], 2)
    assert limits.lower.tolist() == [[0, 0, 0.3, 0.3]]
    assert limits.upper.tolist() == [[0.2, 1, 0.3, 0.3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("sample\ttumour\nsample_1\t0.3\n", "line 1.*is no cell type"),
        ("sample\tpurity\nsample_1\t35\n", "line 2.*is no share"),
        ("sample\tpurity\nsample_1\t0.3\nsample_1\t0.4\n", "line 3.*listed twice"),
        ("sample\tpurity\nsample_1\t0.3\t0.4\n", "line 2.*more fields"),
        ("sample\tpurity\ttype_1_min\nsample_1\t0.7\t0.4\n", "line 2.*add up to 1"),
        ("sample\tpurity\npatient_1\t0.3\n", "none of the samples"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, message):
    (tmp_path / "bounds.tsv").write_text(text)
    with pytest.raises(InputError, match=message):
        cohort(1, sites=2000).run(bounds=tmp_path / "bounds.tsv")
