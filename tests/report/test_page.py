"""The report in a real browser. `visit` also fails on any console message or network request."""

import csv
import http.server
import threading

import numpy as np
import pytest
import xarray as xr

import hylord_dist
from tests.report.results import HOSTILE, made_up

BAND_HEIGHTS = "bands => bands.map(band => band.getBBox().height)"


def table_rows(page):
    return page.eval_on_selector_all(
        "#table tbody tr", "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def test_demo_page_shows_the_results_numbers(visit, demo_result):
    page = visit(demo_result)
    shares = demo_result["proportion"].to_numpy()
    shown = [[float(cell[:-1]) for cell in row[4:9]] for row in table_rows(page)]
    np.testing.assert_allclose(shown, 100 * shares, atol=0.051)
    assert {"control (4)", "case (4)"} <= set(page.locator("#bars title").all_text_contents())

    page.locator("#bars .target").nth(5).click()
    assert page.text_content("#detail h3 bdi") == "sample_6"
    neuron = demo_result.sel(sample="sample_6", cell_type="neuron")
    interval = page.locator("#intervals text", has_text="[").first.text_content()
    ends = [float(end) for end in interval.strip("[]").replace("%", "").split(",")]
    np.testing.assert_allclose(ends, [100 * neuron["lower"], 100 * neuron["upper"]], atol=0.06)
    assert page.locator("#intervals .interval").count() == 5
    assert "sample_6.bed.gz" in page.text_content("#facts")
    assert page.locator("#accuracy svg").count() == page.locator("#fit svg").count() == 1
    assert page.locator("#separation text.inside").count() == 20
    assert hylord_dist.__version__ in page.text_content("#provenance")


def test_bars_are_as_tall_as_their_shares(visit):
    result = made_up(2, 3).drop_vars("tissue")
    result["proportion"][:] = [0.5, 0.2, 0.3]
    page = visit(result)
    heights = np.array(page.eval_on_selector_all("#bars .band", BAND_HEIGHTS))
    np.testing.assert_allclose(heights / heights.sum(), [0.5, 0.2, 0.3], atol=1e-4)
    page.locator("#bars .target").first.hover()
    assert page.text_content("#tip .pointed bdi") in ("cell type 1", "cell type 2")
    page.locator("#legend button").nth(1).click()
    assert page.eval_on_selector_all("#bars .band", BAND_HEIGHTS) == pytest.approx([heights.sum()])


def test_a_large_cohort_stays_small_and_every_sample_can_be_found(visit):
    result = made_up(5000, 39, failed=range(5, 5000, 100), flagged=[4321])
    page = visit(result)
    assert page.locator("body *").count() < 5000
    assert "50 failed" in page.text_content("#causes")
    assert page.locator("#bars text.name").count() == 39

    page.select_option("#shape", "bars")
    page.select_option("#grouping", label="age")
    assert page.locator("#bars title").first.text_content().startswith("18 to ")
    assert page.locator("#bars .band").count() == 39

    page.get_by_role("button", name="cell type 7", exact=True).click()
    richest = result["proportion"].sel(cell_type="cell type 7").idxmax().item()
    assert table_rows(page)[0][0] == richest
    page.check("#troubled")
    assert page.text_content("#shown") == "1 to 10 of 51"
    page.click("#next")
    assert page.text_content("#shown") == "11 to 20 of 51"
    page.fill("#search", "DONOR_432")
    assert [row[:2] for row in table_rows(page)] == [["donor_4321", "▲ poor fit"]]
    page.locator("#table tbody tr").press("Enter")
    assert page.locator("#intervals .interval").count() == 39
    page.set_viewport_size({"width": 480, "height": 800})
    page.wait_for_function("() => document.querySelector('#bars svg').clientWidth < 480")


def test_one_sample_by_hylords_method_has_no_intervals(visit, demo_folder):
    sample, reference = demo_folder / "samples/sample_1.bed.gz", demo_folder / "reference.bed"
    page = visit(hylord_dist.deconvolve(sample, reference, method="hylord"))
    assert "No intervals" in page.text_content(".tiles")
    assert "no intervals" in page.text_content("#interval-note")
    assert page.locator("#intervals text.strong").count() == 5
    assert page.locator(".interval").count() == 0


def test_a_failed_sample_shows_its_cause_and_no_numbers(visit, demo_folder, tmp_path):
    (tmp_path / "broken.bed").write_text("not a methylation file\n")
    bulk = [tmp_path / "broken.bed", demo_folder / "samples/sample_1.bed.gz"]
    result = hylord_dist.deconvolve(bulk, demo_folder / "output/reference.zarr")
    page = visit(result)
    broken = table_rows(page)[0]
    assert broken[1] == f"× {result['status'].values[0]}"
    assert broken[3:8] == ["–"] * 5
    mean = page.locator("#legend button span").first.text_content()
    assert mean == f"{100 * result['proportion'].values[1, 0]:.1f}%"
    page.locator("#table tbody tr").first.click()
    assert page.text_content("#interval-note") == "This sample has no estimate."


@pytest.mark.parametrize(
    "result",
    [
        made_up(3, 2, failed=range(3)),
        made_up(1, 2, failed=[0]),
        made_up(9, 4, failed=[0, 3, 6]),
        made_up(61, 256),
        made_up(4, 3).isel(cell_type=[0]),
        xr.Dataset({"proportion": (("cell_type", "sample"), np.eye(2))}),
    ],
    ids=["all failed", "only one failed", "a group failed", "256 types", "one type", "bare"],
)
def test_odd_results_are_drawn(visit, result):
    page = visit(result)
    assert page.text_content("#detail h3 bdi") in map(str, result["sample"].values)
    for shape in ("rows", "bars") if page.locator("#shape").count() else ():
        page.select_option("#shape", shape)
        assert page.locator("#bars .target").count() == result.sizes["sample"]


def test_hostile_names_stay_text(visit, tmp_path):
    result = made_up(HOSTILE, HOSTILE, failed=[9], flagged=[1])
    result["status"][9], result["flag"][1] = HOSTILE[0], HOSTILE[1]
    result.coords["field"] = ("sample", [HOSTILE[row % 2] for row in range(10)])
    result["signature_gene"] = (("cell_type", "signature_rank"), [[name] for name in HOSTILE])
    result.attrs |= {"metadata": {HOSTILE[1]: "field"}, "options": {HOSTILE[0]: HOSTILE[1]}}
    page = visit(result.assign_attrs(method=HOSTILE[0]), title=HOSTILE[0])
    for target in page.locator("#bars .target").all():
        target.hover()
        target.click()
    assert page.evaluate("window.hacked") is None
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    assert page.title() == page.text_content("h1") == HOSTILE[0]
    assert [row[0] for row in table_rows(page)] == HOSTILE
    assert sorted(page.locator("#legend bdi").all_text_contents()) == sorted(HOSTILE)
    assert page.locator(".genes bdi").all_text_contents() == HOSTILE

    with page.expect_download() as download:
        page.click("#download")
    hylord_dist.save(result, tmp_path / "saved.tsv")
    assert download.value.path().read_bytes() == (tmp_path / "saved.tsv").read_bytes()
    with download.value.path().open(encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="\t"))
    assert rows[0][3] == rows[3][0] == "'=1+1"


def test_the_closest_types_are_named(visit):
    result = made_up(3, ["a", "b", "c", "d"])
    places = np.array([0, 0.3, 0.02, 0.2])
    result["separation"][:] = abs(places[:, None] - places)
    page = visit(result)
    first = page.locator("#reference tbody tr").first.locator("td").all_text_contents()
    assert sorted(first) == ["2.0", "a", "c"]
    assert "".join(page.locator("#separation title").all_text_contents()) in ("acdb", "bdca")


@pytest.mark.parametrize("method", ["simplex", "clusdec"])
def test_signature_genes_are_shown(visit, demo_folder, method):
    result = hylord_dist.complete(demo_folder / "expression.tsv", 5, method=method, scale="linear")
    page = visit(result)
    genes = [gene for gene in result["signature_gene"].values.ravel() if gene]
    assert genes
    assert page.locator(".genes bdi").all_text_contents() == genes
    assert genes[0] in page.locator("#signature-heat text").all_text_contents()


def test_an_unknown_type_is_shown_with_its_match_and_profile(visit, hidden_astrocytes):
    page = visit(hidden_astrocytes.assign_attrs(converged=False))
    name, mean, matches = page.locator("#unknown tbody tr").first.locator("td").all_text_contents()
    assert name == "unknown_cell_type_1"
    assert mean == f"{100 * hidden_astrocytes['proportion'].values[:, -1].mean():.1f}%"
    assert matches.startswith("astrocyte (")
    assert hidden_astrocytes.attrs["assumption"] in page.text_content("#unknown")
    assert "did not converge" in page.text_content("header")
    page.locator("#learned svg").hover()
    assert page.locator("#tip div").nth(1).text_content().startswith("chr")


def test_other_kinds_of_result_are_drawn(visit, demo_folder):
    cohort, reference = (demo_folder / f"output/{name}.zarr" for name in ("cohort", "reference"))
    page = visit(hylord_dist.deconvolve(cohort, reference, additional_cell_types="auto"))
    assert "no cell type beyond the reference" in page.text_content("#unknown")
    page = visit(hylord_dist.deconvolve(cohort, additional_cell_types=2, max_iterations=5))
    assert page.locator("#learned text.name").count() == 2

    matrix = demo_folder / "expression.tsv"
    profiles = hylord_dist.complete(matrix, 5, scale="linear")["profile"].to_pandas()
    page = visit(hylord_dist.deconvolve(matrix, profiles, scale="linear"))
    assert len(table_rows(page)) == 8
    assert "Unexplained" in page.text_content("#fit")


def test_the_pages_policy_forbids_the_network(browser, tmp_path):
    asked = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(204)
            self.end_headers()

    hylord_dist.write_report(made_up(2, 2), tmp_path / "report.html")
    (tmp_path / "plain.html").write_text("<p>No policy</p>")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = browser.new_page()
        for name in ("report", "plain"):
            page.goto((tmp_path / f"{name}.html").as_uri())
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            page.evaluate("url => fetch(url, {mode: 'no-cors'}).then(() => 1, () => 0)", url)
        page.close()
        server.shutdown()
    assert asked == ["/plain"]
