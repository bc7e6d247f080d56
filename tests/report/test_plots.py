import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text

import hylord_dist
from hylord_dist import InputError, plot
from tests.report.results import HOSTILE, made_up

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing", "error:constrained_layout")


@pytest.fixture(autouse=True)
def off_screen():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def drawn_texts(ax):
    ax.figure.savefig(io.BytesIO(), format="png", dpi=40)
    return {text.get_text() for text in ax.figure.findobj(Text)}


def test_composition_stacks_each_groups_samples():
    result = made_up(6, 3, failed=[0])
    ax = plot.composition(result, by="tissue")
    order = [3, 0, 1, 4, 2, 5]
    assert [label.get_text() for label in ax.get_xticklabels()] == list(
        result["sample"].values[order]
    )
    bands = [patch.get_data() for patch in ax.patches[1:]]
    heights = np.array([(band.values - band.baseline)[::2] for band in bands]).T
    np.testing.assert_allclose(heights, np.nan_to_num(result["proportion"].values[order]))
    assert {"blood (2)", "failed", "cell type 3"} <= drawn_texts(ax)


def test_heat_map_rows_carry_their_names():
    result = made_up(5, 12)
    ax = plot.heat_map(result)
    names = [label.get_text() for label in ax.get_yticklabels()]
    expected = result["proportion"].sel(cell_type=names).T
    np.testing.assert_allclose(ax.collections[0].get_array(), expected)


def test_boxes_span_the_quartiles():
    result = made_up(30, 3, failed=[4])
    ax = plot.cell_types(result, by="tissue")
    table = hylord_dist.to_pandas(result).groupby(result["tissue"].values, sort=False)
    lefts = [box.get_x() for box in ax.patches]
    rights = [box.get_x() + box.get_width() for box in ax.patches]
    np.testing.assert_allclose(lefts, table.quantile(0.25).to_numpy().ravel())
    np.testing.assert_allclose(rights, table.quantile(0.75).to_numpy().ravel())


def test_intervals_are_drawn_or_said_to_be_missing():
    result = made_up(3, 4, failed=[2])
    ax = plot.intervals(result, "donor_0001")
    names = [label.get_text() for label in ax.get_yticklabels()]
    sample = result.sel(sample="donor_0001", cell_type=names)
    ends = np.array(ax.collections[-1].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends.T, [sample["lower"], sample["upper"]])
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], sample["proportion"])
    assert "donor_0002: too few sites" in drawn_texts(plot.intervals(result, "donor_0002"))
    assert "donor_0000: no intervals" in drawn_texts(plot.intervals(made_up(1, 2, intervals=False)))


@pytest.mark.parametrize("turn", [lambda table: table, lambda table: table.T])
def test_truth_is_matched_by_name(turn):
    result = made_up(4, 3, failed=[1])
    truth = hylord_dist.to_pandas(result).iloc[::-1, ::-1] / 2
    ax = plot.accuracy(result, turn(truth))
    points = np.concatenate([dots.get_offsets() for dots in ax.collections])
    assert len(points) == 9
    np.testing.assert_allclose(2 * points[:, 0], points[:, 1])
    error = 100 * np.sqrt(np.nanmean(truth**2))
    assert f"{error:.2f} points" in ax.get_title("left")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: 100 * table, "Give fractions"),
        (lambda table: table.rename(columns={"cell type 1": "B"}), "cell type 'B'"),
        (lambda table: table.reset_index(drop=True), "none of the samples"),
        (lambda table: pd.concat([table, table]), "twice"),
        (lambda table: None, "truth"),
    ],
)
def test_a_truth_that_does_not_fit_is_refused(spoil, message):
    result = made_up(4, 3)
    with pytest.raises(InputError, match=message):
        plot.accuracy(result, spoil(hylord_dist.to_pandas(result)))


def test_names_are_not_read_as_mathematics_or_dropped():
    result = made_up(HOSTILE, HOSTILE, flagged=[3]).assign_coords(group=("sample", HOSTILE))
    figures = [
        plot.composition(result, by="group"),
        plot.heat_map(result, by="group"),
        plot.cell_types(result, by="group"),
        plot.intervals(result, HOSTILE[3]),
        plot.accuracy(result, result["proportion"]),
        plot.separation(result),
    ]
    for ax in figures:
        assert {"$x^$ and $\\frac$", "_leading"} <= drawn_texts(ax)


def test_a_large_cohort_is_pooled_and_says_so():
    result = made_up(5000, 39, failed=[7], flagged=[8])
    texts = drawn_texts(plot.composition(result, by="age"))
    assert any("mean of up to 21" in text for text in texts)
    assert {"failed", "flagged", *result["cell_type"].values} <= texts
    assert sum(len(dots.get_offsets()) for dots in plot.fit(result).collections) == 4999


def test_a_path_is_drawn_on_given_axes_without_a_new_figure(demo_folder):
    ax = Figure().subplots()
    assert plot.accuracy(demo_folder / "output/result.zarr", ax=ax) is ax
    assert len(ax.collections) == 5
    assert pyplot.get_fignums() == []


def test_signature_genes_stand_out_in_their_own_type(demo_folder):
    ax = plot.signatures(hylord_dist.complete(demo_folder / "expression.tsv", 5, scale="linear"))
    assert ax.images[0].get_array().argmax(axis=0).tolist() == np.repeat(range(5), 12).tolist()


def test_learned_profiles_are_columns_of_the_result(hidden_astrocytes):
    ax = plot.learned_profiles(hidden_astrocytes)
    assert "unknown_cell_type_1" in drawn_texts(ax)
    drawn = {tuple(site) for site in ax.images[0].get_array().filled(np.nan).T.tolist()}
    assert len(drawn) > 100
    assert drawn <= set(map(tuple, hidden_astrocytes["profile"].values.tolist()))


def test_what_is_missing_is_named():
    result = made_up(2, 2).drop_vars(["separation", "residual_sd"])
    for draw in (plot.separation, plot.signatures, plot.learned_profiles, plot.fit):
        with pytest.raises(InputError, match="holds no"):
            draw(result)
    with pytest.raises(InputError, match="'tissue', 'age'"):
        plot.composition(result, by="organ")
    with pytest.raises(InputError, match="such as 'donor_0000'"):
        plot.intervals(result)
