"""Publish scikit-learn's handwritten digits in three releases, and refresh the study after each.

    python examples/releases/publish.py FOLDER

dr8 has three quarters of the images of 0, 3 and 6, dr9 all of those, and dr10 the 7s too.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from sklearn.datasets import load_digits

folder = Path(sys.argv[1])
(folder / "data").mkdir(parents=True)
study = shutil.copy(Path(__file__).with_name("study.toml"), folder)

table = load_digits(as_frame=True).frame.rename(columns={"target": "digit"})
three = table[table["digit"].isin([0, 3, 6])]
releases = {
    "dr8": three[three.index % 4 > 0],
    "dr9": three,
    "dr10": table[table["digit"].isin([0, 3, 6, 7])],
}
for name, release in releases.items():
    release.to_csv(folder / "data" / f"{name}.csv", index_label="image")
    code = subprocess.run([sys.executable, "-m", "jostle", "refresh", study]).returncode
    print(f"\nAfter {name}, jostle refresh exited with {code}.\n", flush=True)
