"""Time every feature through every interface, beside its peers, and print Markdown tables.

python benchmarks/speed [--only headline,kernel,python,commands,scaling,planning] [--data FOLDER]
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import command_cases
import headline_cases
import kernel_cases
import python_cases
from workloads import Workshop

SECTIONS = {
    "headline": headline_cases.report,
    "kernel": kernel_cases.report,
    "python": python_cases.report,
    "commands": command_cases.report,
    "scaling": command_cases.report_scaling,
    "planning": command_cases.report_planning,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(SECTIONS), help="sections to run")
    parser.add_argument("--data", type=Path, help="the folder of public data sets, for real shapes")
    parser.add_argument("--keep", type=Path, help="make the inputs (10 GB) here, and keep them")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        workshop = Workshop(arguments.keep or Path(scratch), arguments.data)
        for name in arguments.only.split(","):
            print(f"\n## {name}\n", flush=True)
            SECTIONS[name](workshop)


if __name__ == "__main__":
    main()
