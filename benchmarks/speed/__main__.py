"""Time every feature through every interface, beside its peers, and print Markdown tables.

python benchmarks/speed [--only SECTION,...] [--keep FOLDER] [--scale SHARE] [--data FOLDER]
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import cluster_estimate
import command_cases
import feature_cases
import headline_cases
import kernel_cases
import python_cases
import serving_cases
from workloads import Workshop


def prepare(workshop: Workshop) -> None:
    """Do the next three sections' untimed work, so that with --keep they can be run apart."""
    headline_cases.prepare(workshop)
    headline_cases.jobs(workshop, cluster_estimate.SHARE)
    feature_cases.prepare(workshop)


SECTIONS = {
    "prepare": prepare,
    "headline": headline_cases.report,
    "features": feature_cases.report,
    "cores": cluster_estimate.report,
    "kernel": kernel_cases.report,
    "python": python_cases.report,
    "serving": serving_cases.report,
    "commands": command_cases.report,
    "scaling": command_cases.report_scaling,
    "planning": command_cases.report_planning,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(SECTIONS), help="sections to run")
    parser.add_argument("--data", type=Path, help="the folder of public data sets, for real shapes")
    parser.add_argument("--keep", type=Path, help="make the inputs (15 GB) here, and keep them")
    parser.add_argument("--scale", type=float, default=1, help="shrink the first sections' inputs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        workshop = Workshop(arguments.keep or Path(scratch), arguments.data, arguments.scale)
        for name in arguments.only.split(","):
            print(f"\n## {name}\n", flush=True)
            SECTIONS[name](workshop)


if __name__ == "__main__":
    main()
