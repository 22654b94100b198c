"""The fingerprint by which a history knows that a study file is unchanged."""

from jostle.pipeline.settings.options import Settings, options
from jostle.storage.store import fingerprint

# Release history 1 counts these keys even where a file leaves them out. Any other counts only if
# it is given, so a new option changes no file's fingerprint and is never added here.
_ALWAYS_COUNTED = {
    "data": "id features reference missing sheet matrix delimiter decimal encoding header_row",
    "resampling": "scheme strata groups common repeats fraction scale_counts errors quantile share "
    "spread",
    "design": "resamples starts seed reference_starts vary assignment neighbours reselect",
    "questions": "purity batch pairs scores consensus consensus_cases sweep null",
    "output": "store releases posteriors report",
    "thresholds": "max_drop max_removed settle_seconds",
}


def fingerprint_of(settings: Settings) -> str:
    """Of all but where the study runs, under the keys that the file itself uses."""
    settings = settings._written or settings
    tables = settings.model_dump()
    for option in options().values():
        if not option.table or option.key in getattr(settings, option.table).model_fields_set:
            continue
        if option.key not in _ALWAYS_COUNTED.get(option.table, "").split():
            del tables[option.table][option.key]
        elif option.table == "design":
            tables["design"][option.key] = None
    del tables["run"], tables["slurm"]
    return fingerprint({name: keys for name, keys in tables.items() if keys or name != "method"})
