import os
import shutil

import pytest

import hylord_dist


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        launched = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result's report. The test fails if the page logs anything or asks for anything."""
    context = browser.new_context(viewport={"width": 1240, "height": 900}, offline=True)
    complaints, requests, pages = [], [], []
    context.on("console", lambda message: complaints.append(message.text))
    context.on("weberror", lambda error: complaints.append(error.error.stack))
    context.on("request", lambda request: requests.append(request.url))

    def open_report(result, **options):
        path = tmp_path / f"report_{len(pages)}.html"
        hylord_dist.write_report(result, path, **options)
        pages.append(path.as_uri())
        page = context.new_page()
        page.goto(path.as_uri())
        return page

    yield open_report
    for page in context.pages:
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert not page.evaluate("/NaN|undefined/.test(document.querySelector('main').innerHTML)")
    context.close()
    assert complaints == []
    assert requests == pages


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "hylord-demo"
    hylord_dist.demo(folder)
    return folder


@pytest.fixture
def demo_result(demo_folder):
    return hylord_dist.open_result(demo_folder / "output" / "result.zarr")


@pytest.fixture(scope="session")
def hidden_astrocytes(demo_folder):
    reference = demo_folder / "output/reference.zarr"
    return hylord_dist.deconvolve(
        demo_folder / "output/cohort.zarr",
        reference,
        cell_types=["neuron", "oligodendrocyte", "microglia", "endothelial"],
        additional_cell_types=1,
        identify_with=reference,
    )
