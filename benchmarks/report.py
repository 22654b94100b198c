"""The size of the HTML report, and the time to write it, for a million cases.

python -m benchmarks.report
"""

import tempfile
import time
from pathlib import Path

import pandas as pd

import jostle
from benchmarks import data

CASES = 1_000_000


def main():
    table = pd.DataFrame(data.groups(CASES, 10), index=[f"case-{at}" for at in range(CASES)])
    study = jostle.Study(jostle.KMeans(8), resamples=30, starts=4, search="off")
    with tempfile.TemporaryDirectory() as folder:
        store, page = Path(folder, "run.zarr"), Path(folder, "run.html")
        began = time.perf_counter()
        jostle.run(study, table.add_prefix("f"), store=store)
        fitted = time.perf_counter()
        jostle.write_report(store, page)
        seconds = time.perf_counter() - fitted
        print(
            f"{CASES:,} cases: the page has {page.stat().st_size / 1e6:.1f} MB (at most 5) and "
            f"took {seconds:.1f} s (at most 30), after a study of {fitted - began:.0f} s."
        )


if __name__ == "__main__":
    main()
