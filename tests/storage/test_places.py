"""Full disks, odd file systems, and folders that hold other things."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import ROOT, assert_same_run, blobs, files_in, iris_frame
from released import command

import jostle
from jostle.storage import files
from jostle.storage.store import backend

STUDY = jostle.Study(jostle.KMeans(3), resamples=2, starts=2, reference_starts=2, search="off")


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    jostle.run(STUDY, blobs(), store=(path := tmp_path_factory.mktemp("sound") / "run"), null=1)
    return path


@pytest.fixture
def store(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "run")


@pytest.mark.parametrize(
    ("line", "room"), [("export run tables --overwrite", 3_000), ("init iris.csv", 100)]
)
def test_a_full_disk_cuts_no_file(cli, store, tmp_path, line, room):
    resource = pytest.importorskip("resource")
    iris_frame().to_csv("iris.csv")
    cli("export run tables")
    (tmp_path / "tables/clusters.csv").write_text("an earlier one")
    cli("init iris.csv -o first.toml")
    before, limits = files_in(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        code, _, err = cli(line)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (code, "its disk is full" in err, files_in(tmp_path)) == (1, True, before)


@pytest.mark.filterwarnings("ignore::jostle.JostleWarning")
def test_growth_spares_the_users_files_in_a_store(store):
    notes = [store / name for name in ("sweep/notes.txt", "consensus/a/b.txt", "fits/c.txt")]
    for path in notes:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    grown = jostle.run(replace(STUDY, resamples=3), blobs(), store=store)
    assert [path.read_text() for path in notes] == ["mine"] * 3
    assert [path.name for path in (store / "sweep").iterdir()] == ["notes.txt"]
    assert grown.fits.sizes["sample"] == 3


def test_a_store_needs_no_hard_links_and_minds_no_litter(sound, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    (tmp_path / "lost+found").mkdir()
    (tmp_path / ".DS_Store").write_text("Finder's")
    assert_same_run(jostle.run(STUDY, blobs(), store=tmp_path, null=1), jostle.open_result(sound))
    assert (tmp_path / ".DS_Store").exists()


def test_a_rename_that_windows_refuses_for_a_moment_is_tried_again(sound, tmp_path, monkeypatch):
    original, tried = Path.replace, set()

    def once_refused(self, target):
        if target not in tried:
            tried.add(target)
            (error := PermissionError(errno.EACCES, "Access is denied")).winerror = 5
            raise error
        return original(self, target)

    monkeypatch.setattr(Path, "replace", once_refused)
    for module in (files, backend):
        monkeypatch.setattr(module, "RETRY_SECONDS", (0,))
    result = jostle.run(STUDY, blobs(), store=tmp_path / "s", null=1)
    assert_same_run(result, jostle.open_result(sound))
    files.write_whole({tmp_path / "file": b"whole"}, "")
    assert (tmp_path / "file").read_bytes() == b"whole"


@pytest.mark.parametrize("kept", [0, 200])
def test_a_cut_root_is_repaired(cli, sound, store, kept):
    (store / "zarr.json").write_bytes((store / "zarr.json").read_bytes()[:kept])
    assert "verify --repair" in cli("show run")[2]
    assert [cli(f"verify run {flag}")[0] for flag in ("", "--repair", "")] == [1, 0, 0]
    assert cli("show run --json") == cli(f"show {sound} --json")


def test_so_is_that_of_the_first_format_if_its_attributes_are_whole(tmp_path):
    shutil.unpack_archive(ROOT / "tests/stores/format-1.zip", tmp_path)
    before, root = command(f"show {tmp_path}/run.zarr"), tmp_path / "run.zarr/zarr.json"
    root.write_bytes(root.read_bytes()[: root.stat().st_size // 2])
    assert command(f"verify {tmp_path}/run.zarr --repair")[0] == 0
    assert command(f"show {tmp_path}/run.zarr") == before


def test_what_a_killed_process_left_in_the_temporary_folder_is_cleared(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    code = "import os, jostle.storage.files as f\nwith f.temporary_folder(): os._exit(0)"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)})
    assert len(list(tmp_path.iterdir())) == 1
    with files.temporary_folder() as first, files.temporary_folder() as second:
        assert set(tmp_path.iterdir()) == {first, second}
