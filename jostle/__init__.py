"""Which of your clusters would come back, and why the others would not.

The names here are the whole public interface. Every submodule but `plot` is private.
"""

from typing import Any

import lazy_loader

# The names are listed in __init__.pyi. Each is imported on first use, so that `jostle --help` does
# not wait for scikit-learn.
_import_name, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version  # Slow to import, and seldom needed.

        return version("jostle")
    return _import_name(name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
