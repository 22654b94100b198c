"""Let one client at a time write to a store.

The lease is a small file that names its holder, who rewrites it every few seconds: a beat. Another
client may take the lease once the holder's process has gone, or its beats have stopped.
"""

import itertools
import json
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from typing import Any, Self

import psutil

from jostle.errors import InputError
from jostle.storage.files import process_space
from jostle.storage.store.backend import StoreError, unusable
from jostle.storage.store.store import SCRATCH, Store

BEAT_SECONDS = 2.0
MISSED_BEATS = 4
SETTLE_SECONDS = 0.3

_KEY = f"{SCRATCH}/lease"
_held_here: set[str] = set()  # The tokens of the leases that this process holds.


class InUseError(InputError):
    """Another client holds the lease."""


class Lease:
    """Holds a store while the `with` block runs."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._me = {
            "token": uuid.uuid4().hex,
            "host": socket.gethostname(),
            "processes": process_space(),
            "pid": os.getpid(),
            "born": psutil.Process().create_time(),  # A process id can be used again.
        }
        self._ended = threading.Event()
        self._lost = False
        self._heart = threading.Thread(target=self._beat, name="jostle-lease", daemon=True)

    def __enter__(self) -> Self:
        _held_here.add(str(self._me["token"]))
        try:
            self._take()
        except StoreError as error:
            raise unusable(error) from None
        self._heart.start()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._ended.set()
        self._heart.join()
        _held_here.discard(str(self._me["token"]))
        with suppress(StoreError):  # A lease that stays is taken over by the next client.
            if not self._is_mine(self._holder()):
                return
            if error is None:
                self.store.drop(SCRATCH)
            else:  # The tasks' marks are for the next client.
                self.store.delete_file(_KEY)
                self.store.remove_empty_folder(SCRATCH)

    def check(self) -> None:
        """Raise if another client has taken the lease, as it may while a laptop sleeps."""
        if self._lost:
            raise StoreError(f"Another client has taken over {self.store}.")

    def _take(self) -> None:
        holder = self._holder()
        if holder is not None and self._is_alive(holder):
            raise self._refusal(holder)
        self._write(0, overwrite=holder is not None)
        # Only a new file on a disk is made atomically. Otherwise the last writer wins, so wait
        # for any rival to write before looking who has won.
        if holder is not None or isinstance(self.store.location, str):
            time.sleep(SETTLE_SECONDS)
        winner = self._holder()
        if not self._is_mine(winner):
            raise self._refusal(winner or {})

    def _is_alive(self, holder: dict[str, Any]) -> bool:
        """Look the holder's process up if it is on this machine, or else wait for a beat."""
        if all(holder.get(key) == self._me[key] for key in ("host", "processes")):
            if holder["pid"] == os.getpid():
                return holder["token"] in _held_here
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(holder["pid"])
                same = abs(process.create_time() - holder["born"]) < BEAT_SECONDS
                return bool(same and process.status() != psutil.STATUS_ZOMBIE)
            return False
        for _ in range(4 * MISSED_BEATS):
            time.sleep(BEAT_SECONDS / 4)
            now = self._holder()
            if now != holder:
                return now is not None
        return False

    def _beat(self) -> None:
        for beat in itertools.count(1):
            if self._ended.wait(BEAT_SECONDS):
                return
            with suppress(StoreError):  # The run's own writes will report it.
                if not self._is_mine(self._holder()):
                    self._lost = True
                    return
                self._write(beat)

    def _write(self, beat: int, overwrite: bool = True) -> None:
        self.store.write_file(_KEY, json.dumps(self._me | {"beat": beat}).encode(), overwrite)

    def _holder(self) -> dict[str, Any] | None:
        """The lease's content: None if there is no lease, and empty if it cannot be read."""
        content = self.store.read_file(_KEY)
        if content is None:
            return None
        try:
            return dict(json.loads(content))
        except ValueError:  # Being written, or cut short by a power failure.
            return {}

    def _is_mine(self, holder: dict[str, Any] | None) -> bool:
        return holder is not None and holder.get("token") == self._me["token"]

    def _refusal(self, holder: dict[str, Any]) -> InUseError:
        return InUseError(
            f"{self.store} is in use by process {holder.get('pid')} on {holder.get('host')}; wait "
            "for that run, or stop it."
        )
