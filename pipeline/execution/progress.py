"""Tell the user, on standard error, how far a run has come."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from numba.core import event
from rich import progress
from rich.console import Console

_LOG_EVERY = 30.0
STALL_SECONDS = 300.0


class Progress:
    """A bar on a terminal or in a notebook, a line now and then in a log, or nothing."""

    def __init__(self, wanted: bool | None) -> None:
        self.console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
        self.live = self.console.is_terminal
        self.shown = self.live or self.console.is_jupyter if wanted is None else wanted
        self._bars: progress.Progress | None = None

    def say(self, line: str) -> None:
        if self.shown:
            self.console.print(line)

    def warn(self, line: str) -> None:
        """Even when no progress is shown, since the user would otherwise wait in vain."""
        self.console.print(line)

    @contextmanager
    def watchdog(self, title: str, cause: Callable[[], str]) -> Iterator[Callable[[], None]]:
        """Tells of a stall, and again each time it has doubled. Call what it yields on progress."""
        ended = threading.Event()
        moved = time.monotonic()
        patience = STALL_SECONDS

        def move() -> None:
            nonlocal moved, patience
            moved = time.monotonic()
            patience = STALL_SECONDS

        def watch() -> None:
            nonlocal patience
            while not ended.wait(STALL_SECONDS / 10):
                still = time.monotonic() - moved
                if still >= patience:
                    waited = timedelta(seconds=round(still))
                    patience = 2 * still
                    self.warn(f"{title}: nothing has finished for {waited}. {cause()}")

        threading.Thread(target=watch, name="jostle-watchdog", daemon=True).start()
        try:
            yield move
        finally:
            ended.set()

    @contextmanager
    def stage(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        """Yields the function to call with each amount of work done."""
        if not (self.shown and self.live):
            yield self._logger(title, total)
            return
        with self._display() as bars:
            task = bars.add_task(title, total=total)
            try:
                yield lambda amount: bars.advance(task, amount)
            finally:
                bars.remove_task(task)

    @contextmanager
    def _display(self) -> Iterator[progress.Progress]:
        """A stage within another gets a bar below it."""
        if self._bars is not None:
            yield self._bars
            return
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=self.console,
            transient=True,
            speed_estimate_period=3600,
        )
        try:
            with self._bars:
                yield self._bars
        finally:
            self._bars = None

    def _logger(self, title: str, total: int) -> Callable[[int], None]:
        began = spoke = time.monotonic()
        done = 0

        def advance(amount: int) -> None:
            nonlocal done, spoke
            done += amount
            now = time.monotonic()
            if 0 < done < total and now - spoke >= _LOG_EVERY:
                left = timedelta(seconds=round((now - began) * (total - done) / done))
                self.say(f"{title}: {done:,} of {total:,}, about {left} left")
                spoke = now

        return advance

    @contextmanager
    def compile_notice(self) -> Iterator[None]:
        """Explain the pause if a kernel is not in numba's cache."""
        with event.install_listener("numba:compile", _Notice(self.say)):
            yield


class _Notice(event.Listener):
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self.said = False

    def on_start(self, compiling: Any) -> None:
        function = compiling.data["dispatcher"].py_func
        if not self.said and str(function.__module__).startswith("jostle."):
            self.said = True
            self.say("Compiling jostle's kernels. This happens once per installation.")

    def on_end(self, compiling: Any) -> None:
        """numba requires this method."""
