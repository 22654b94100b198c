"""Time whole studies beside the scikit-learn loop and clusterboot, and measure how they scale.

    python -m benchmarks --apogee apogee_dr19.parquet

Run nothing else meanwhile. It takes about an hour on two cores, and needs Linux.
"""

import argparse
import os
import subprocess
import sys

PARTS = ("studies", "clusterboot", "scale", "largest", "start", "kernels")
# These hold OpenBLAS to an old kernel, which would slow only the baseline.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--apogee", metavar="PATH", help="the APOGEE table; its rows are left out without it"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--study", default="", help="only the studies whose title has this text")
    parser.add_argument("--whole", action="store_true", help="run the loop on every sample (hours)")
    options = parser.parse_args()
    if any(name in os.environ for name in HANDICAPS):
        free = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
        sys.exit(
            subprocess.run([sys.executable, "-m", "benchmarks", *sys.argv[1:]], env=free).returncode
        )

    from benchmarks import clusterboot, data, kernels, scale, start, studies
    from jostle.pipeline.execution.threads import processor
    from jostle.storage.store.provenance import software

    print(f"{processor()}, {os.cpu_count()} cores")
    print(", ".join(f"{name} {version}" for name, version in software().items()))
    apogee = data.apogee(options.apogee) if options.apogee else None
    if apogee is None:
        print("APOGEE was left out: give its path with --apogee.")
    parts = {
        "studies": lambda: studies.report(apogee, options.study, options.whole),
        "clusterboot": lambda: clusterboot.report(apogee),
        "scale": scale.report,
        "largest": scale.largest,
        "start": start.report,
        "kernels": kernels.report,
    }
    for part in options.only:
        print(flush=True)
        parts[part]()


if __name__ == "__main__":
    main()
