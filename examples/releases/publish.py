"""Publish scikit-learn's wine table in three releases, and refresh the study after each.

    python examples/releases/publish.py FOLDER

dr8 has three quarters of the wines of two cultivars, dr9 all of those, and dr10 the third too.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from sklearn.datasets import load_wine

folder = Path(sys.argv[1])
(folder / "data").mkdir(parents=True)
study = shutil.copy(Path(__file__).with_name("study.toml"), folder)

wine = load_wine(as_frame=True)
table = wine.data.assign(cultivar=wine.target_names[wine.target])
two = table["cultivar"] != "class_2"
releases = {"dr8": table[two & (table.index % 4 > 0)], "dr9": table[two], "dr10": table}
for name, release in releases.items():
    release.rename(index="W{:03}".format).to_csv(
        folder / "data" / f"{name}.csv", index_label="wine"
    )
    code = subprocess.run([sys.executable, "-m", "jostle", "refresh", study]).returncode
    print(f"\nAfter {name}, jostle refresh exited with {code}.\n", flush=True)
