"""A job described once, to be run from Python, as a command, or on a cluster."""

from dataclasses import dataclass, field
from typing import Any

import lsss_dask
import timing
from timing import Cost


@dataclass(frozen=True)
class Job:
    name: str  # of the library's function, and of the command
    inputs: tuple[Any, ...]
    options: dict[str, Any] = field(default_factory=dict)

    def words(self) -> list[object]:
        """The command's arguments."""
        options, inputs = dict(self.options), self.inputs
        if self.name in ("fit", "select"):
            options, inputs = dict(zip(("target", "source"), inputs, strict=True)) | options, ()
        flags = [word for name, v in options.items() if v is not None for word in (f"--{name}", v)]
        return [self.name, *inputs, *flags, "--overwrite"]

    def as_command(self, *before: object) -> Cost:
        return timing.of_command("lsss-dask", *before, *self.words())

    def as_submitted(self, scheduler: str) -> Cost:
        return self.as_command("submit", "--wait", "--scheduler", scheduler)

    def from_python(self) -> Cost:
        function = getattr(lsss_dask, self.name)
        return timing.of_call(lambda: function(*self.inputs, **self.options, overwrite=True))
