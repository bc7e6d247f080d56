import gzip
import json
import os
import shutil
import warnings

import numpy as np
import pytest
import xarray as xr
import zarr

import hylord_dist
from hylord_dist import DamagedStoreError, InputError, SamplesFailedError, UnavailableError
from hylord_dist.store.folder import DiskFolder, folder_at
from hylord_dist.store.lock import locked
from tests.cohorts import Study, bedmethyl_line

STUDY = Study.random(cpgs=100, samples=4, missing=0)


@pytest.fixture
def files(tmp_path):
    return STUDY.write(tmp_path / "text")


@pytest.fixture
def store(tmp_path, files):
    hylord_dist.ingest(files[1][:2], tmp_path / "c.zarr", sites_per_chunk=64)
    return tmp_path / "c.zarr"


def totals(store, **options):
    """Each sample's modified calls, as plain xarray sees them."""
    cohort = xr.open_zarr(store, **options)
    return list(zip(cohort["sample"].values, cohort.modified.sum("site").values, strict=True))


def expected_totals(*samples):
    return [(f"s{sample}", STUDY.modified[:, :, sample].sum()) for sample in samples]


def test_plain_xarray_and_zarr_open_a_store_without_warnings(store, files):
    hylord_dist.ingest(files[1], store)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert totals(store) == totals(store, consolidated=False) == expected_totals(0, 1, 2, 3)
        assert set(xr.open_zarr(store).chunks["site"]) == {64, 8}
        assert zarr.open_array(store / "depth")[:].sum() == 2 * STUDY.depth.sum()


def test_known_files_are_skipped_without_being_read(store, files):
    sample = files[1][0]
    status = sample.stat()
    sample.write_bytes(b"?" * status.st_size)
    os.utime(sample, ns=(status.st_atime_ns, status.st_mtime_ns))
    hylord_dist.ingest(files[1][:3], store)
    assert totals(store) == expected_totals(0, 1, 2)


def test_the_same_calls_in_another_file_are_no_change(store, files, tmp_path):
    (tmp_path / "s0.bed.gz").write_bytes(gzip.compress(files[1][0].read_bytes()))
    hylord_dist.ingest(tmp_path / "s0.bed.gz", store)
    assert totals(store) == expected_totals(0, 1)


def test_a_changed_file_needs_replace(store, files):
    shutil.copy(files[1][3], files[1][0])
    with pytest.raises(InputError, match=r"already holds 's0'.*--replace"):
        hylord_dist.ingest(files[1][:2], store)
    assert totals(store) == expected_totals(0, 1)
    hylord_dist.ingest(files[1][:3], store, replace=True)
    assert totals(store) == [("s0", expected_totals(3)[0][1]), *expected_totals(1, 2)]
    hylord_dist.inspect(store, verify=True)


def test_a_bad_file_loses_no_other(store, files):
    files[1][2].write_text(files[1][2].read_text()[:-30])
    with pytest.raises(SamplesFailedError, match=r"1 added.*1 failed\.\n.*s2\.bed"):
        hylord_dist.ingest(files[1], store)
    assert totals(store) == expected_totals(0, 1, 3)


def test_a_store_that_gets_no_sample_leaves_nothing(tmp_path, files):
    files[1][0].write_text(files[1][0].read_text() + "chr1\t5\n")
    with pytest.raises(InputError):
        hylord_dist.ingest(files[1][0], tmp_path / "c.zarr", sites=files[0])
    assert not (tmp_path / "c.zarr").exists()


def test_a_folder_with_other_content_is_left_alone(tmp_path, files):
    (tmp_path / "mine.zarr/depth").mkdir(parents=True)
    with pytest.raises(InputError, match="neither empty nor a store"):
        hylord_dist.ingest(files[1], tmp_path / "mine.zarr")
    assert [path.name for path in (tmp_path / "mine.zarr").iterdir()] == ["depth"]


def test_rows_outside_the_stores_sites_are_counted(store, files):
    with files[1][2].open("a") as file:
        file.write(bedmethyl_line("chr7", 5, "m", 1, 2) + bedmethyl_line("chr1", 5, "m", 1, 2))
    hylord_dist.ingest(files[1][2], store)
    assert hylord_dist.inspect(store).set_aside.values.tolist() == ["", "", "2 at other sites"]


def test_a_store_keeps_its_sites(files, tmp_path):
    store = tmp_path / "on_reference.zarr"
    for sample in files[1][:2]:
        hylord_dist.ingest(sample, store, sites=files[0])
    other, _ = Study.random(seed=9).write(tmp_path / "other")
    with pytest.raises(InputError, match="other sites"):
        hylord_dist.ingest(files[1][3], store, sites=other)


def test_counts_beyond_sixteen_bits_are_exact(tmp_path):
    (tmp_path / "deep.bed").write_text(bedmethyl_line("chr1", 5, "m", 70_001, 3_000_003))
    cohort = hylord_dist.ingest(tmp_path / "deep.bed", tmp_path / "c.zarr").load()
    assert (cohort.modified.item(), cohort.depth.item()) == (70_001, 3_000_003)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


@pytest.mark.parametrize("chunk", ["depth/c/1/2", "modified/c/0/0", "position/c/1", "sample/c/0"])
@pytest.mark.parametrize(
    ("harm", "word"),
    [(os.remove, "missing"), (flip_a_bit, "damaged"), (lambda p: p.write_bytes(b""), "damaged")],
)
def test_a_lost_or_damaged_chunk_is_named(store, files, chunk, harm, word):
    harm(store / chunk)
    with pytest.raises(DamagedStoreError, match=f"{chunk} is {word}"):
        hylord_dist.deconvolve(store, files[0])
    with pytest.raises(DamagedStoreError, match=f"{chunk} is {word}"):
        hylord_dist.inspect(store, verify=True)


def test_verify_finds_a_sound_chunk_in_the_wrong_place(store):
    shutil.copy(store / "depth/c/0/1", store / "depth/c/1/1")
    with pytest.raises(DamagedStoreError, match=r"s1: .* not those that were committed"):
        hylord_dist.inspect(store, verify=True)


@pytest.mark.parametrize("chunk", ["depth/c/1/2", "modified/c/0/0"])
def test_a_chunk_lost_under_plain_xarray_is_not_read_as_zeros(store, files, chunk):
    (store / chunk).unlink()
    with pytest.raises(InputError, match="lost chunk"):
        hylord_dist.deconvolve(xr.open_zarr(store), files[0]).compute()


def test_a_newer_format_is_refused(store):
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["hylord_dist"]["format_version"] += 1
    (store / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(InputError, match="Upgrade"):
        hylord_dist.inspect(store)


def test_a_second_writer_is_refused(store, files):
    with locked(folder_at(store), 0), pytest.raises(UnavailableError, match="Another job"):
        hylord_dist.ingest(files[1], store, wait=0)


def test_a_replacement_during_a_run_is_noticed(store, files):
    reference = hylord_dist.build_reference(files[0], store.with_name("r.zarr"))
    pending = hylord_dist.deconvolve(store, reference)
    shutil.copy(files[1][3], files[1][0])
    hylord_dist.ingest(files[1][0], store, replace=True)
    with pytest.raises(UnavailableError, match="changed"):
        pending.compute()


class Crash(BaseException):
    pass


def crashes(monkeypatch, action):
    """Run `action` once for each of its changes to the disk, stopping it before that one."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    for allowed in range(10**4):
        left = iter(range(allowed))

        def guarded(original, left=left):
            def change(folder, *args):
                if folder.durable and ".staging/" not in folder.url and next(left, None) is None:
                    raise Crash
                return original(folder, *args)

            return change

        with monkeypatch.context() as patch:
            for name in ("put_parts", "remove", "move_in"):
                patch.setattr(DiskFolder, name, guarded(getattr(DiskFolder, name)))
            try:
                action()
            except Crash:
                pass
            else:
                assert allowed > 5
                return
        yield


def test_a_crash_at_any_step_of_a_replacement_leaves_whole_samples(store, files, monkeypatch):
    shutil.copytree(store, before := store.with_name("before"))
    shutil.copy(files[1][3], files[1][0])
    old, new = expected_totals(0, 1), [("s0", expected_totals(3)[0][1]), *expected_totals(1, 2)]

    def ingest():
        hylord_dist.ingest(files[1][:3], store, replace=True)

    for _ in crashes(monkeypatch, ingest):
        seen = {sample for sample in totals(store) if "being replaced" not in sample[0]}
        assert set(old) == seen or set(new) <= seen <= {*old, *new}
        names = hylord_dist.inspect(store, verify=True)["sample"].values.tolist()
        assert names in (["s0", "s1"], ["s0", "s1", "s2"])
        ingest()
        assert totals(store) == totals(store, consolidated=False) == new
        shutil.rmtree(store)
        shutil.copytree(before, store)


def test_a_crash_at_any_step_of_creation_is_completed_by_the_same_call(
    tmp_path, files, monkeypatch
):
    store = tmp_path / "c.zarr"

    def ingest():
        hylord_dist.ingest(files[1][:2], store)

    for _ in crashes(monkeypatch, ingest):
        assert not (store / "zarr.json").exists() or totals(store) == expected_totals(0, 1)
        ingest()
        assert totals(store) == expected_totals(0, 1)
        shutil.rmtree(store)


def test_a_crash_while_publishing_leaves_the_old_or_the_new_result(tmp_path, monkeypatch):
    path = tmp_path / "result.zarr"
    old, new = (
        xr.Dataset(
            {"proportion": (("sample", "cell_type"), np.full((n, 2), n / 4))},
            {"sample": list("abc"[:n])},
        )
        for n in (2, 3)
    )
    hylord_dist.save(old, path)
    for _ in crashes(monkeypatch, lambda: hylord_dist.save(new, path, force=True)):
        for seen in (xr.open_zarr(path), hylord_dist.open_result(path)):
            assert seen.equals(old) or seen.equals(new)
        hylord_dist.save(old, path, force=True)
    assert xr.open_zarr(path, consolidated=False).equals(new)
