"""The report's size, and the time to write it and to draw it in Chromium.

python -m benchmarks.report
"""

import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

import hylord_dist
from tests.report.results import made_up

SIZES = ((1, 2), (8, 5), (500, 12), (5000, 39))
REPEATS = 5


def load_seconds(browser: Browser, path: Path) -> tuple[float, float]:
    """Until every figure is drawn: the time that passed, and the CPU time of the page's thread."""
    page = browser.new_page()
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    page.goto(path.as_uri())
    metrics = session.send("Performance.getMetrics")["metrics"]
    elapsed = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventEnd") / 1000
    page.close()
    return elapsed, next(entry["value"] for entry in metrics if entry["name"] == "ThreadTime")


def main() -> None:
    print("samples\ttypes\tkB\twrite_cpu_s\tload_s\tload_cpu_s")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(folder, "report.html")
        for samples, types in SIZES:
            result, times = made_up(samples, types), []
            for _ in range(REPEATS):
                start = time.process_time()
                hylord_dist.write_report(result, path, force=True)
                times.append((time.process_time() - start, *load_seconds(browser, path)))
            medians = (f"{median(column):.2f}" for column in zip(*times, strict=True))
            print(samples, types, round(path.stat().st_size / 1000), *medians, sep="\t")


if __name__ == "__main__":
    main()
