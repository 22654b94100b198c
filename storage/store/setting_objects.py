"""The bytes of one setting of a sweep, which take few files.

A setting reads as a whole store. But its inputs, columns and draws are those of the study around
it, and its small variables lie together in one zip file, which is a zarr store itself.
"""

import io
import json
import re
import threading
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from math import prod

import numpy as np

from jostle.storage.store.chunks import Chunked
from jostle.storage.store.objects import InMemory, Keyed
from jostle.storage.store.variables import FITS, SET, Variable, variables_of

PACK_FOLDER = "packed"
PACK = f"{PACK_FOLDER}/variables.zip"
# Whoever opens a setting reads the whole zip file, so it must stay small.
_MOST_CELLS = 2**15
_MOST_BYTES = 2**18

# zarr warns of any file that is not in an array's folder, so the zip file gets an empty array.
_SIGNPOST = Variable((), "bool", f"The small variables are in {PACK}", "")
_GROUP = json.dumps({"attributes": {}, "zarr_format": 3, "node_type": "group"}).encode()
_DRAWS = "fits/draws/zarr.json"


def _inputs(variables: Mapping[str, Variable]) -> str:
    return "|".join(name for name, each in variables.items() if each.stage == "inputs")


_SHARED = re.compile(
    rf"(inputs|columns|fits/(draws|{_inputs(FITS)})|sets/[^/]+/({_inputs(SET)}))(/|$)"
)


def is_shared(path: str) -> bool:
    """Whether a setting takes that group, variable or object from its study."""
    return _SHARED.match(path) is not None


class SettingObjects:
    """It has the methods of `Keyed`. Changes to the zip file wait in memory until `flush`."""

    def __init__(self, own: Keyed, study: Keyed) -> None:
        self.own = own
        self.study = study
        self.held = own.held
        self._packed: dict[str, bytes] | None = None
        self._changed = False
        self._loading = threading.Lock()

    @property
    def packed(self) -> dict[str, bytes]:
        with self._loading:
            if self._packed is None:
                self._packed = _unzipped(self.own.get([PACK])[0])
            return self._packed

    def get(self, keys: Sequence[str]) -> list[bytes | None]:
        shared = [key for key in keys if is_shared(key)]
        found = dict(zip(shared, self.study.get(shared), strict=True)) if shared else {}
        if _DRAWS in found:
            found[_DRAWS] = self._own_rows(found[_DRAWS])
        for key in keys:
            if key not in found and _may_be_packed(key) and key in self.packed:
                found[key] = self.packed[key]
        rest = [key for key in keys if key not in found]
        if rest:
            found.update(zip(rest, self.own.get(rest), strict=True))
        return [found[key] for key in keys]

    def get_again(self, keys: Sequence[str]) -> list[bytes | None]:
        return [(self.study if is_shared(key) else self.own).get_again([key])[0] for key in keys]

    def _own_rows(self, draws: bytes | None) -> bytes | None:
        """The study may have grown without this setting."""
        (status,) = self.get(["fits/status/zarr.json"])
        if draws is None or status is None:
            return draws
        metadata = json.loads(draws)
        metadata["shape"][0] = json.loads(status)["shape"][0]
        return json.dumps(metadata).encode()

    def put(self, objects: Mapping[str, bytes]) -> None:
        """As files of their own, since tasks cannot share a zip file."""
        self.own.put(objects)

    def takes(self, array: Chunked) -> bool:
        """Whether it belongs in the zip file. The cube stays outside, for plain xarray to open."""
        is_cube = array.metadata["dimension_names"][:3] == ["sample", "start", "case"]
        has_files = not isinstance(self.own, InMemory)
        return has_files and not is_cube and prod(array.shape) <= _MOST_CELLS

    def pack_what_is_left(self, groups: Iterable[str]) -> None:
        """Move in the small variables that tasks wrote, and delete any copy of the study's."""
        needless = []
        for group in groups:
            for name in set(self.own.entries(group)) & set(variables_of(group)):
                path = f"{group}/{name}"
                if is_shared(path) or self._copy_in(path):
                    needless.append(path)
        self.flush()
        for path in needless:
            self.own.delete_folder(path)

    def _copy_in(self, path: str) -> bool:
        (document,) = self.get([f"{path}/zarr.json"])
        if document is None:  # What a kill left of a variable that is gone.
            return True
        array = Chunked.of(path, json.loads(document))
        if not self.takes(array):
            return False
        keys = [array.key(chunk) for chunk in np.ndindex(array.grid)]
        chunks = {k: v for k, v in zip(keys, self.get(keys), strict=True) if v is not None}
        if sum(map(len, chunks.values())) > _MOST_BYTES:
            return False
        self.pack({**array.document, **chunks}.items())
        return True

    def pack(self, objects: Iterable[tuple[str, bytes]]) -> None:
        self.packed.update(objects)
        self._changed = True

    def unpack(self, variable: str) -> None:
        """Make files of a variable, so that tasks can write to it."""
        keys = self._packed_under(variable)
        if keys:
            self.own.put({key: self.packed[key] for key in keys})
            self._remove(keys)
            self.flush()

    def flush(self) -> None:
        if self._changed:
            signpost = Chunked.new(PACK_FOLDER, _SIGNPOST, {}, {})
            self.own.put({**signpost.document, PACK: _zipped(self.packed)})
            self._changed = False

    def claim(self, key: str, content: bytes) -> None:
        self.own.claim(key, content)

    def delete(self, key: str) -> None:
        self._remove([key] if _may_be_packed(key) and key in self.packed else [])
        self.own.delete(key)

    def delete_folder(self, folder: str) -> None:
        self._remove(self._packed_under(folder))
        self.own.delete_folder(folder)

    def entries(self, folder: str) -> tuple[str, ...]:
        lead = f"{folder}/" if folder else ""
        names = {name for name in self.own.entries(folder) if not is_shared(lead + name)}
        names |= {key[len(lead) :].partition("/")[0] for key in self._packed_under(folder)}
        if not folder and "zarr.json" not in names:  # It is vacant, whatever its study holds.
            return tuple(names)
        names |= {name for name in self.study.entries(folder) if is_shared(lead + name)}
        return tuple(names - {PACK_FOLDER})

    def hold(self, objects: Iterable[tuple[str, bytes | None]]) -> None:
        self.own.hold(each for each in objects if not is_shared(each[0]))

    def _packed_under(self, folder: str) -> list[str]:
        lead = f"{folder}/" if folder else ""
        return [key for key in list(self.packed) if key.startswith(lead)]

    def _remove(self, keys: Sequence[str]) -> None:
        for key in keys:
            del self.packed[key]
            self._changed = True


def _may_be_packed(key: str) -> bool:
    """A task that only reads the root, or writes labels, has no need of the zip file."""
    return key.count("/") > 1


def _zipped(objects: Mapping[str, bytes]) -> bytes:
    arrays = [key.removesuffix("/zarr.json") for key in objects if key.endswith("/zarr.json")]
    parts = [path.split("/") for path in {each.rpartition("/")[0] for each in arrays}]
    groups = {"/".join([*own[:end], "zarr.json"]) for own in parts for end in range(len(own) + 1)}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for key, each in sorted({**dict.fromkeys(groups, _GROUP), **objects}.items()):
            archive.writestr(zipfile.ZipInfo(key), each)  # Without a date, so that bytes repeat.
    return content.getvalue()


def _unzipped(content: bytes | None) -> dict[str, bytes]:
    """What cannot be read is left out, and is then found to be missing."""
    objects = {}
    broken = zipfile.BadZipFile, EOFError, ValueError, RuntimeError, zlib.error
    with suppress(*broken), zipfile.ZipFile(io.BytesIO(content or b"")) as archive:
        for member in archive.infolist():
            with suppress(*broken):
                objects[member.filename] = archive.read(member)
    return {key: each for key, each in objects.items() if each != _GROUP}
