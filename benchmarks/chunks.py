"""What a default study would lose if a library read and wrote its chunks.

    python -m benchmarks.chunks

The arrays that a study of the wine data creates, writes and reads are recorded. Each library then
repeats those calls in a folder, both one at a time and all at once. The second is more than a study
could arrange, so it is the least that the library could cost. zarrs and tensorstore are optional.
"""

import asyncio
import tempfile
import time
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np
import zarr
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from zarr.core.sync import sync
from zarr.storage import LocalStore, StorePath

import jostle
from jostle.storage.store.chunks import Chunked
from jostle.storage.store.objects import objects_of
from jostle.storage.store.variables import Variable

REPEATS = 3


@dataclass
class Calls:
    arrays: dict = field(default_factory=dict)  # Each Chunked, by its path.
    summaries: set = field(default_factory=set)  # The paths of the summaries among them.
    writes: list = field(default_factory=list)  # (path, index, values)
    reads: list = field(default_factory=list)  # (path, index)

    def without(self, paths):
        return Calls(
            {path: array for path, array in self.arrays.items() if path not in paths},
            self.summaries - paths,
            [call for call in self.writes if call[0] not in paths],
            [call for call in self.reads if call[0] not in paths],
        )


def study_seconds():
    study = jostle.Study(make_pipeline(StandardScaler(), jostle.GaussianMixture(3)))
    table = load_wine().data
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        str(jostle.run(study, table, store=folder, workers=2))
        return time.perf_counter() - began


def record():
    """The calls that the study makes to `Chunked`."""
    calls = Calls()
    new = Chunked.new
    written = Chunked.written
    read = Chunked.read

    def noting_new(path, variable, *sizes):
        if variable.role == "summary":
            calls.summaries.add(path)
        return new(path, variable, *sizes)

    def noting_written(array, index, values, fetch):
        calls.arrays[array.path] = array
        calls.writes.append((array.path, index, np.array(values).astype(array.dtype)))
        return written(array, index, values, fetch)

    def noting_read(array, index, fetch):
        calls.arrays[array.path] = array
        if not isinstance(index, np.ndarray):  # Rows are read by further calls, with slices.
            calls.reads.append((array.path, index))
        return read(array, index, fetch)

    with patch.multiple(Chunked, new=noting_new, written=noting_written, read=noting_read):
        study_seconds()
    return calls


def pooled(calls):
    """The calls if a group's summaries of one type were one array, written once and read once."""
    pools = defaultdict(list)
    for path, _, values in calls.writes:
        if path in calls.summaries:
            group = path.rpartition("/")[0]
            kind = "str" if values.dtype.kind == "T" else values.dtype.name
            pools[f"{group}/pooled_{kind}", kind].append(values.ravel())
    fewer = calls.without(calls.summaries)
    for (path, kind), parts in pools.items():
        values = np.concatenate(parts)
        variable = Variable(("value",), kind, "", "summary")
        fewer.arrays[path] = Chunked.new(path, variable, {"value": len(values)}, {})
        fewer.writes.append((path, ..., values))
        fewer.reads.append((path, ...))
    return fewer


def with_jostle(calls, folder):
    objects = objects_of(LocalStore(folder), folder)
    for array in calls.arrays.values():
        objects.put(array.document)
    for path, index, values in calls.writes:
        objects.put(dict(calls.arrays[path].written(index, values, objects.get)))
    return [calls.arrays[path].read(index, objects.get) for path, index in calls.reads]


def with_zarr(calls, folder, together):
    store = LocalStore(folder)

    async def gathered(coroutines):
        return await asyncio.gather(*coroutines)

    def finish(coroutines):
        return sync(gathered(coroutines)) if together else [sync(each) for each in coroutines]

    async def create(array):
        made = zarr.AsyncArray.from_dict(StorePath(store, array.path), array.metadata)
        await made.update_attributes({})  # This writes its zarr.json.
        return made

    # jostle stores every chunk, so that one which is absent is known to be lost.
    with zarr.config.set({"array.write_empty_chunks": True}):
        arrays = dict(zip(calls.arrays, finish(map(create, calls.arrays.values())), strict=True))
        finish(arrays[path].setitem(index, values) for path, index, values in calls.writes)
        return finish(arrays[path].getitem(index) for path, index in calls.reads)


def with_zarrs(calls, folder, together):
    with (
        zarr.config.set({"codec_pipeline.path": "zarrs.ZarrsCodecPipeline"}),
        warnings.catch_warnings(action="ignore"),  # It hands text back to zarr, with a warning.
    ):
        return with_zarr(calls, folder, together)


def with_tensorstore(calls, folder, together):
    import tensorstore

    # Neither jostle nor zarr waits for the disk.
    context = tensorstore.Context({"file_io_sync": False})

    def finish(futures):
        return [each.result() for each in (list(futures) if together else futures)]

    def create(array):
        spec = {
            "driver": "zarr3",
            "kvstore": {"driver": "file", "path": f"{folder}/{array.path}"},
            "metadata": array.metadata,
            "store_data_equal_to_fill_value": True,
        }
        return tensorstore.open(spec, create=True, context=context)

    def part(path, index):
        # NumPy cuts a slice short at the array's end, where tensorstore raises an error.
        if isinstance(index, slice):
            index = slice(*index.indices(calls.arrays[path].shape[0]))
        return arrays[path][index]

    arrays = dict(zip(calls.arrays, finish(map(create, calls.arrays.values())), strict=True))
    finish(part(path, index).write(values) for path, index, values in calls.writes)
    return finish(part(path, index).read() for path, index in calls.reads)


def timed(replay, *arguments, calls):
    """The least seconds of some replays, since other work only adds to them, and what was read."""
    seconds = []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            values = replay(calls, folder, *arguments)
            seconds.append(time.perf_counter() - began)
    return min(seconds), values


def compare(replay, calls, ours, study):
    """The table's cells for one library: its seconds, and what it would add to the study."""
    with tempfile.TemporaryDirectory() as folder:
        expected = with_jostle(calls, folder)
    for together in (False, True):
        seconds, values = timed(replay, together, calls=calls)
        for found, wanted in zip(values, expected, strict=True):
            np.testing.assert_array_equal(found, wanted)
        yield f"{seconds:.2f} s, {seconds / ours:.1f} x, {(seconds - ours) / study:+.0%}"


def report():
    calls = record()  # This also warms the study up.
    study = min(study_seconds() for _ in range(REPEATS))
    ours = timed(with_jostle, calls=calls)[0]
    print(
        f"The study takes {study:.2f} s. Its {len(calls.arrays)} arrays, {len(calls.writes)} "
        f"writes and {len(calls.reads)} reads take jostle {ours:.2f} s."
    )
    print("A cell gives the time, its ratio to jostle's, and the change in the study's time.\n")
    print("| Library | Summaries | Arrays | One call at a time | All at once |")
    print("|---" * 5 + "|")
    libraries = {"zarr": with_zarr, "zarrs": with_zarrs, "tensorstore": with_tensorstore}
    installed = [name for name in libraries if find_spec(name)]
    for name in installed:
        for layout, asked in (("apart", calls), ("pooled", pooled(calls))):
            if name == "tensorstore":
                text = {path for path, array in asked.arrays.items() if array.dtype.kind == "T"}
                asked = asked.without(text)
            cells = " | ".join(compare(libraries[name], asked, ours, study))
            print(f"| {name} {version(name)} | {layout} | {len(asked.arrays)} | {cells} |")
    print()
    if "tensorstore" in installed:
        print("tensorstore has no type for zarr's text, so its rows are without those arrays.")
    for name in libraries:
        if name not in installed:
            print(f"{name} was left out: it is not installed.")


if __name__ == "__main__":
    report()
