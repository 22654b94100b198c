"""Paths and URLs. A URL's secrets are used to fetch it, and are never shown or stored."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.files import temporary_folder

_BLOCK_BYTES = 2**22


def is_url(location: object) -> bool:
    return isinstance(location, str) and "://" in location


def without_secrets(url: str) -> str:
    """The URL without its user, password, query and fragment.

    >>> without_secrets("https://me:pass@host/a.csv?signature=x")
    'https://host/a.csv'
    >>> without_secrets("s3://key:sec/ret@bucket/a.csv"), without_secrets("s3://bucket/a@v2.csv")
    ('s3://bucket/a.csv', 's3://bucket/a@v2.csv')
    """
    scheme, _, rest = url.partition("://")
    before_query = rest.split("?")[0].split("#")[0]
    host = before_query.partition("/")[0]
    # An @ in the path is no user's, unless a password with a slash may have come before it.
    may_have_user = "@" in host or ":" in host
    return f"{scheme}://{before_query.rpartition('@')[2] if may_have_user else before_query}"


def lasting_location(source: object) -> str | None:
    """A table's place in a form that a store may record, if it has one.

    A web address can hold a secret anywhere, so of URLs only a plain one in a bucket will do.
    """
    if not isinstance(source, str | os.PathLike):
        return None
    if not is_url(source):
        return str(Path(source).expanduser().absolute())
    url = str(source)
    return url if url.startswith("s3://") and without_secrets(url) == url else None


def local_path(given: str) -> Path:
    """A file or folder to write, as it was typed. `Path` would take a URL for a folder's name."""
    if is_url(given):
        raise InputError(f"This takes a local path, not {without_secrets(given)}; name one.")
    return Path(given)


def missing_package(url: str, error: ImportError) -> InputError:
    """The error for a URL whose file system is not installed."""
    if url.startswith(("s3://", "http://", "https://")):
        return InputError("URLs need the s3 extra; in jostle's folder, run: pip install '.[s3]'")
    return InputError(f"Cannot use {without_secrets(url)}: {error}")


def url_options(url: str) -> dict[str, Any]:
    """The options with which fsspec opens a URL."""
    # A cached listing would hide what other processes have written.
    options = {"use_listings_cache": False}
    if _is_anonymous(url):
        options["anon"] = True
    return options


def refusal(url: str, error: BaseException) -> str:
    """Why a service refused, in words that cannot quote a signed URL."""
    if not isinstance(error, PermissionError):
        return getattr(error, "strerror", None) or type(error).__name__
    if _is_anonymous(url):
        return "it is not public, and no credentials were found"
    return "the credentials were refused" if is_url(url) else "permission was denied"


def _is_anonymous(url: str) -> bool:
    """Whether requests to S3 go unsigned, which lets a user without keys read a public bucket."""
    from fsspec.config import conf

    if not url.startswith("s3://"):
        return False
    if {"key", "profile", "anon"} & conf.get("s3", {}).keys():  # The user has told fsspec how.
        return False
    settings = sorted(each for each in os.environ.items() if each[0].startswith("AWS_"))
    return _lacks_keys(*settings)


@cache
def _lacks_keys(*_settings: tuple[str, str]) -> bool:
    """Whether botocore finds no keys. Its search is slow, so it is cached by the AWS_ settings."""
    with suppress(Exception):  # s3fs will tell of a missing package or a wrong profile.
        from botocore.session import get_session

        return get_session().get_credentials() is None
    return False


@contextmanager
def local_file(location: str | os.PathLike[str]) -> Iterator[Path]:
    """The file itself, or for a URL a temporary copy under the same name."""
    if not is_url(location):
        yield Path(location).expanduser()
        return
    import fsspec

    url = str(location)
    shown = without_secrets(url)
    with temporary_folder() as folder:
        copy = Path(folder, PurePosixPath(urlsplit(shown).path).name or "table")
        try:
            # Not fsspec.open, which would take the ? of a signed URL for a wildcard.
            filesystem, path = fsspec.url_to_fs(url, **url_options(url))
            with filesystem.open(path, "rb") as source, copy.open("wb") as target:
                limits.check_size(shown, getattr(source, "size", 0) or 0, limits.MAX_FILE_BYTES)
                # A server may give no size, or a wrong one, so the bytes are counted too.
                for block in iter(lambda: source.read(_BLOCK_BYTES), b""):
                    target.write(block)
                    limits.check_size(shown, target.tell(), limits.MAX_FILE_BYTES)
        except InputError:
            raise
        except ImportError as error:
            raise missing_package(url, error) from None
        except Exception as error:  # Each service has errors of its own, which may quote the URL.
            raise InputError(
                f"Cannot fetch {shown} ({refusal(url, error)}); check the URL and your credentials."
            ) from None
        yield copy
