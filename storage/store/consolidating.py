"""What lets a reader open a finished store with few reads."""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from jostle.storage.store.chunks import Chunked
from jostle.storage.store.objects import Keyed
from jostle.storage.store.provenance import fingerprint

BUNDLE = "fits/sample/summaries.zip"
"""At a URL, a copy of the small objects in one. Anywhere but in a variable's folder, zarr would
warn of it."""
_BUNDLED_BYTES = 2**16


def consolidated(nodes: Mapping[str, Any]) -> dict[str, Any]:
    """zarr's consolidated metadata."""
    return {"kind": "inline", "must_understand": False, "metadata": nodes}


def nodes_under(
    objects: Keyed, path: str, known: Mapping[str, Chunked]
) -> Iterator[tuple[str, Any]]:
    """The metadata of a group or array, and of all that lies under it."""
    if path in known:
        yield path, known[path].metadata
        return
    with suppress(ValueError, LookupError, TypeError):  # The user's files.
        node = json.loads(objects.get([f"{path}/zarr.json"])[0] or "")
        if node["node_type"] == "array":
            yield path, node
            return
        yield path, node | {"consolidated_metadata": consolidated({})}
        for name in sorted(set(objects.entries(path)) - {"zarr.json"}):
            yield from nodes_under(objects, f"{path}/{name}", known)


def write_bundle(objects: Keyed, nodes: Mapping[str, Any]) -> str:
    """Bundle the small objects that were read or written, and give the bundle's fingerprint."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as bundle:
        for key, each in dict(objects.held).items():
            if len(each) <= _BUNDLED_BYTES and "/labels/" not in key:
                bundle.writestr(key, each)
        for path, node in nodes.items():
            if node["node_type"] == "array":
                bundle.writestr(f"{path}/zarr.json", json.dumps(node))
    objects.put({BUNDLE: content.getvalue()})
    return fingerprint(np.frombuffer(content.getvalue(), np.uint8))


def read_bundle(objects: Keyed, wanted: str) -> None:
    """Hold its objects, unless it has another fingerprint and so belongs to another root."""
    content = objects.get([BUNDLE])[0] or b""
    if fingerprint(np.frombuffer(content, np.uint8)) == wanted:
        with zipfile.ZipFile(io.BytesIO(content)) as bundle:
            objects.hold((key, bundle.read(key)) for key in bundle.namelist())
