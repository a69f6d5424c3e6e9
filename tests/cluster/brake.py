"""Loaded into a process under test: holds a job after two checkpoints while $BRAKE exists."""

import os
import time
from pathlib import Path

from lsss_dask.store import checkpoints

saved, save = [], checkpoints.save


def save_and_hold(location, *arguments):
    while len(saved) >= 2 and Path(os.environ["BRAKE"]).exists():
        Path(f"{os.environ['BRAKE']}.{os.getpid()}").touch()
        time.sleep(0.05)
    save(location, *arguments)
    saved.append(location)
    with open(os.environ["BRAKE"] + ".log", "a") as log:
        print(location, file=log)


checkpoints.save = save_and_hold
