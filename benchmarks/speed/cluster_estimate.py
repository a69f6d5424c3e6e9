"""What more cores would give, worked out from the CPU time of each task in a real run.

The client's own time and the longest chain of tasks do not divide. The rest of the work does, until
the scheduler is the limit. Storage and the network are taken to keep up.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import headline_cases
import timing
from jobs import Job
from workloads import Workshop

CORES, GROWTH, SHARE = (2, 16, 256), 100, 0.1
TASKS_A_SECOND = 200  # that Dask's scheduler hands out
ESTIMATED = (
    "select from Zarr",
    "select from Parquet",
    "fit from Parquet",
    "predict from Parquet",
)


class Profile(NamedTuple):
    """In CPU seconds."""

    client: float  # imports, opening the inputs and planning
    chain: float  # the longest one of tasks that wait for each other
    work: float  # of all tasks
    n_tasks: float

    @property
    def serial_share(self) -> float:
        return (self.client + self.chain) / (self.client + self.work)

    def seconds_on(self, cores: int) -> float:
        divided = max((self.work - self.chain) / cores, self.n_tasks / TASKS_A_SECOND)
        return self.client + self.chain + divided


def profile(job: Job) -> Profile:
    timing.warm(*job.inputs)
    script = Path(__file__).with_name("task_times.py")
    described = json.dumps([job.name, job.inputs, job.options], default=str)
    return Profile(*json.loads(subprocess.check_output([sys.executable, script, described])))


def _grown(few: Profile, all_rows: Profile) -> Profile:
    """The same job on `GROWTH` times the rows: work and tasks go on growing as they have."""
    factor = (GROWTH - 1) / (1 - SHARE)
    return all_rows._replace(
        work=all_rows.work + factor * max(all_rows.work - few.work, 0),
        n_tasks=all_rows.n_tasks + factor * max(all_rows.n_tasks - few.n_tasks, 0),
    )


def report(workshop: Workshop) -> None:
    timing.header("job", "rows", "CPU seconds", "serial share", *(f"on {n} cores" for n in CORES))
    fewer, jobs = headline_cases.jobs(workshop, SHARE), headline_cases.jobs(workshop)
    for name in ESTIMATED:
        profiles = {"as above": profile(jobs[name])}
        if jobs[name].name != "fit":  # which learns from a bounded sample
            profiles[f"x {GROWTH}"] = _grown(profile(fewer[name]), profiles["as above"])
        for rows, each in profiles.items():
            seconds = (f"{each.seconds_on(cores):.1f}" for cores in CORES)
            total = f"{each.client + each.work:,.1f}"
            timing.row(name, rows, total, f"{each.serial_share:.1%}", *seconds)
            name = ""
