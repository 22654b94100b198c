"""Paths and URLs. A URL's secrets go no further than the call that fetches it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from jostle.errors import InputError
from jostle.storage import limits


def is_url(location: object) -> bool:
    return isinstance(location, str) and "://" in location


def without_secrets(url: str) -> str:
    """The URL without its user, password, query and fragment.

    >>> without_secrets("https://me:pass@host/a.csv?signature=x")
    'https://host/a.csv'
    """
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.split('?')[0].split('#')[0].rpartition('@')[2]}"


def missing_package(url: str, error: ImportError) -> InputError:
    if url.startswith(("s3://", "http://", "https://")):
        return InputError("URLs need the s3 extra; in jostle's folder, run: pip install '.[s3]'")
    return InputError(f"Cannot use {without_secrets(url)}: {error}")


@contextmanager
def local_file(location: str | os.PathLike[str]) -> Iterator[Path]:
    """The file itself, or for a URL a temporary copy under the same name."""
    if not is_url(location):
        yield Path(location).expanduser()
        return
    import fsspec

    url, shown = str(location), without_secrets(str(location))
    with TemporaryDirectory(prefix="jostle-") as folder:
        copy = Path(folder, PurePosixPath(urlsplit(shown).path).name or "table")
        try:
            # Not fsspec.open, which would take the ? of a signed URL for a wildcard.
            filesystem, path = fsspec.url_to_fs(url)
            with filesystem.open(path, "rb") as source, copy.open("wb") as target:
                limits.check_size(shown, getattr(source, "size", 0) or 0, limits.MAX_FILE_BYTES)
                while block := source.read(2**22):
                    target.write(block)
                    limits.check_size(shown, target.tell(), limits.MAX_FILE_BYTES)
        except InputError:
            raise
        except ImportError as error:
            raise missing_package(url, error) from None
        except Exception as error:  # Each service has errors of its own, which may quote the URL.
            raise InputError(
                f"Cannot fetch {shown} ({type(error).__name__}); check the URL and your "
                "credentials."
            ) from None
        yield copy
