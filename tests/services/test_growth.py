"""The cost of one more sample, counted in requests to storage. benchmarks/scaling.py times it."""

from tests.services.processes import finish
from tests.services.project import Project, Specimens
from tests.services.watched import requests, watched


def test_one_more_sample_takes_the_same_requests_after_10_and_after_1000(tmp_path):
    specimens = Specimens(tmp_path, sites=200, count=2)
    costs = []
    for size in 10, 1000:
        project = Project(specimens, tmp_path / f"study-{size}")
        project.deliver(**{f"sample_{number}": 0 for number in range(size)})
        project.nightly()
        project.deliver(new=1)
        log = tmp_path / f"requests-{size}"
        for arguments in project.ingest, project.update:
            finish(watched(project, log, *arguments))
        costs.append([len(requests(log, kind)) for kind in ("read", "write")])
        assert project.solved() == project.delivered
    assert min(costs[0]) > 0
    assert costs[0] == costs[1]
