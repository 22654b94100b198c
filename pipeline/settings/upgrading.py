"""Read the study files of earlier releases with the meaning that they had."""

from jostle.pipeline.settings.options import Settings

_FRACTION_MEANT = {"jitter": "quantile", "noise": "share"}


def upgraded(written: Settings) -> Settings:
    """A study file's settings under today's keys.

    The second release took `fraction` for jitter's `quantile` and for noise's `share`. The result
    remembers what was written, since a history holds the fingerprint of that.
    """
    keys = written.resampling
    meant = _FRACTION_MEANT.get(keys.scheme or "")
    if meant is None or keys.fraction is None or getattr(keys, meant) is not None:
        return written
    renamed = keys.model_copy(update={"fraction": None, meant: keys.fraction})
    settings = written.model_copy(update={"resampling": renamed})
    settings._written = written
    return settings
