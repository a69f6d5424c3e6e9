"""The settings of a selection, their defaults and their valid values."""

from dataclasses import dataclass
from numbers import Integral, Real

from lsss_dask.errors import InputError, require_choice

RULES = ("auto", "lsss", "peak", "half", "instance")
METHODS = ("convolution", "ranksum")
BALANCES = ("tpr", "equal")

DEFAULT_RULE = "auto"
DEFAULT_EPSILON = 0.2


@dataclass(frozen=True)
class Settings:
    rule: str = DEFAULT_RULE
    epsilon: float = DEFAULT_EPSILON
    method: str = METHODS[0]
    max_rows: int | None = None
    balance: str | None = None
    folds: int | None = None
    holdout: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("rule", self.rule, RULES)
        require_choice("method", self.method, METHODS)
        require_whole("seed", self.seed, 0, 2**32 - 1)
        if not (isinstance(self.epsilon, Real) and 0 <= self.epsilon <= 1):
            raise InputError(f"epsilon must be from 0 to 1; got {self.epsilon!r}")
        if self.max_rows is not None:
            require_whole("max_rows", self.max_rows, 1)
        if self.balance is not None:
            require_choice("balance", self.balance, BALANCES)
        if self.folds is not None:
            require_whole("folds", self.folds, 2)
        if self.holdout is not None:
            if not (isinstance(self.holdout, Real) and 0 < self.holdout < 1):
                raise InputError(f"holdout must be between 0 and 1; got {self.holdout!r}")
            if self.folds is not None:
                raise InputError("give either folds or holdout, not both")
        for name, plain in {
            "epsilon": float,
            "holdout": float,
            "seed": int,
            "max_rows": int,
        }.items():
            if getattr(self, name) is not None:  # a NumPy number or a bool could not be stored
                object.__setattr__(self, name, plain(getattr(self, name)))


def require_whole(name: str, value: object, least: int, most: int | None = None) -> None:
    if not isinstance(value, Integral) or int(value) < least or (most and int(value) > most):
        bounds = f"from {least} to {most:,}" if most else f"of at least {least}"
        raise InputError(f"{name} must be a whole number {bounds}; got {value!r}")
