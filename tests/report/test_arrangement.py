"""Grouping, order and colours."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.colors import to_rgb

from hylord_dist.report import colours
from hylord_dist.report.estimates import estimates_of
from hylord_dist.report.grouping import groups_of, useful_fields
from tests.report.results import made_up

# Linear RGB as dichromats see it: Machado, Oliveira and Fernandes (2009), at full severity.
VISION = {
    "typical": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def seen_as_lab(colour, vision):
    rgb = np.array(to_rgb(colour))
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    x, y, z = np.cbrt(TO_XYZ @ (VISION[vision] @ linear).clip(0, 1) / TO_XYZ.sum(axis=1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISION)
def test_any_two_of_56_types_differ_in_hatch_or_plainly_in_colour(vision):
    styles = colours.type_styles(estimates_of(made_up(3, 56))).values()
    for first, second in combinations(styles, 2):
        distance = np.linalg.norm(
            seen_as_lab(first.colour, vision) - seen_as_lab(second.colour, vision)
        )
        assert first.hatch != second.hatch or distance > 10


def with_field(values, **options):
    result = made_up(len(values), 3, **options).drop_vars(["tissue", "age"])
    return estimates_of(result.assign_coords(field=("sample", np.array(values, object))))


def sizes(values):
    return [(group.name, group.size) for group in groups_of(with_field(values), "field")]


def test_groups_come_in_a_natural_order():
    assert sizes(["treated", "", "control", "treated"]) == [
        ("treated", 2),
        ("control", 1),
        ("(not given)", 1),
    ]
    assert sizes(["10", "9", "NA", "10"]) == [("9", 1), ("10", 2), ("(not given)", 1)]
    assert sizes(["EU", "NA", "NA"]) == [("EU", 1), ("NA", 2)]
    sites = [f"site {number}" for number in range(1, 12)]
    assert [name for name, _ in sizes(sites[::-1])] == sites


def test_measurements_are_cut_at_their_quartiles_and_batch_numbers_are_not():
    assert sizes([*range(1, 41), np.nan]) == [
        ("1 to 10", 10), ("11 to 20", 10), ("21 to 30", 10), ("31 to 40", 10), ("(not given)", 1)
    ]  # fmt: skip
    assert len(sizes(list(range(12)) * 5)) == 12


def test_only_fields_that_gather_samples_are_offered():
    assert useful_fields(with_field(["a", "b", "c"])) == []
    assert useful_fields(with_field(["a", "a", "a"])) == []
    assert useful_fields(with_field(["a", "b", "a"])) == ["field"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.text(max_size=4) | st.floats().map(str), min_size=1, max_size=60)
    | st.lists(st.floats().map(str), min_size=1, max_size=60),
    st.integers(1, 12),
    st.integers(1, 9),
)
def test_every_sample_is_in_one_bar_and_failed_ones_are_never_averaged_in(values, copies, step):
    values = values * copies
    estimates = with_field(values, failed=range(0, len(values), step))
    groups = groups_of(estimates, "field")
    bars = [bar for group in groups for bar in group.bars]
    assert sorted(np.concatenate(bars)) == list(range(len(values)))
    assert all(len({row % step == 0 for row in bar}) == 1 for bar in bars)
    assert len(groups) <= 25
    assert len(bars) < 500
