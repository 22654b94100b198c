"""Work that the fits to one sample have in common, such as its distances or its graph."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Made = TypeVar("Made")


class Sharing:
    """A study gives the same `_memo` to every estimator that it fits to the same rows."""

    _memo: dict[Hashable, Any] | None = None

    def _shared(self, key: Hashable, make: Callable[[], Made]) -> Made:
        if self._memo is None:
            return make()
        if key not in self._memo:
            self._memo[key] = make()
        return self._memo[key]  # type: ignore[no-any-return]
