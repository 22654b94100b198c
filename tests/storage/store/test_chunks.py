"""jostle's chunks against zarr's, in both directions."""

import json

import numpy as np
import pytest
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from jostle.storage.store.chunks import Chunked
from jostle.storage.store.objects import read_file, write_file
from jostle.storage.store.variables import Variable

KINDS = {"float32": np.nan, "float64": -np.inf, "int32": -7, "int8": 0, "bool": False, "str": ""}


def some(rng, kind, shape):
    numbers = rng.integers(0, 100, shape)
    return np.char.add("é\n", numbers.astype(str)) if kind == "str" else np.asarray(numbers, kind)


def region(rng, shape):
    ends = [sorted(rng.integers(0, size + 1, 2).tolist()) for size in shape]
    return tuple(
        slice(*each) if each[0] < each[1] else min(each[0], n - 1)
        for each, n in zip(ends, shape, strict=True)
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(), (7,), (5, 3, 400)])
@pytest.mark.parametrize("made_by", ["jostle", "zarr"])
def test_each_reads_what_the_other_writes(tmp_path, kind, shape, made_by):
    rng, dims = np.random.default_rng(0), tuple("abc"[: len(shape)])
    sizes, chunks = dict(zip(dims, shape, strict=True)), {"a": 2, "c": 150}
    ours = Chunked.new("x", Variable(dims, kind, "", "cube", KINDS[kind]), sizes, chunks)
    if made_by == "zarr":
        codecs = ZstdCodec(level=1), Crc32cCodec()
        options = {"chunks": ours.chunks, "fill_value": KINDS[kind], "compressors": codecs}
        zarr.create_array(
            tmp_path / "x", shape=shape, dtype=str if kind == "str" else kind, **options
        )
        ours = Chunked.of("x", json.loads((tmp_path / "x/zarr.json").read_text()))
    else:
        write_file(f"{tmp_path}/x/zarr.json", ours.document["x/zarr.json"])
    theirs = zarr.open_array(tmp_path / "x", mode="r+")
    expected = np.full(shape, KINDS[kind], ours.dtype)

    def fetch(keys):
        return [read_file(f"{tmp_path}/{key}") for key in keys]

    for turn in range(6):
        index = region(rng, shape)
        expected[index] = values = some(rng, kind, np.shape(expected[index]))
        if turn % 2:
            theirs[index] = np.asarray(values, ours.dtype)
        else:
            for key, content in ours.written(index, values, fetch):
                write_file(f"{tmp_path}/{key}", content)
        np.testing.assert_array_equal(theirs[...], expected)
        for part in (..., region(rng, shape), *([np.array([4, 0, 1, 4])] if shape else [])):
            np.testing.assert_array_equal(ours.read(part, fetch), expected[part])
