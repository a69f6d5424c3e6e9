"""The two ways that a job ends badly: the input is wrong, or the run failed."""

from collections.abc import Collection


class InputError(ValueError):
    """The data, a path or a setting is wrong. The message names the cause in one line."""


class JobError(RuntimeError):
    """The input was fine as far as we know, but the job could not finish."""


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
