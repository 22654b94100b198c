"""Another way to write `jostle run --scheduler slurm`.

python deploy/slurm.py --interface ib0 --jobs 8 -- cohort.parquet -k 4 --out /shared/run.zarr
"""

import sys

from jostle.pipeline.cli import main

if __name__ == "__main__":
    main(["run", *(word for word in sys.argv[1:] if word != "--"), "--scheduler", "slurm"])
