"""Each job's settings, their defaults and their valid values. `--help` loads only this."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, get_args

from lsss_dask.errors import InputError, require_choice

RULES = ("auto", "lsss", "peak", "half", "instance")
CLIP_RULES = ("auto", "paper")
METHODS = ("convolution", "ranksum")
BALANCES = ("tpr", "equal")
ESTIMATORS = ("boosting", "linear", "forest")
METRICS_OF = {  # each task's default comes first
    "classification": ("auc", "average_precision", "log_loss", "balanced_accuracy"),
    "regression": ("r2", "mae"),
}
METRICS = sum(METRICS_OF.values(), ())

WIDE_COLUMNS = 300  # beyond which a linear model learns more from few rows than trees do
MANY_CLASSES = 32  # beyond which trees for each class cost too much

DEFAULT_RULE = "auto"
DEFAULT_EPSILON = 0.2
DEFAULT_SAMPLE_ROWS = 500_000
PAPER_MAX_SHARE = 0.2
DEFAULT_REFERENCE_ROWS = 1024

COMPARED = (
    "target",
    "model",
    "pool",
    "pool+site",
    *RULES,
    "tradaboost",
    "dynamic-tradaboost",
    "trbagg",
    "double-bootstrap",
)
DEFAULT_REPEATS = 20
DEFAULT_TRAIN_SIZE = 0.7
DEFAULT_SOURCE_ROWS = 20_000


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
    task: str | None = None
    metric: str | None = None

    def __post_init__(self) -> None:
        require_task(self.task, self.metric)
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
        _make_plain(self)


@dataclass(frozen=True)
class ClipSettings:
    max_share: float = PAPER_MAX_SHARE  # 1 is no limit, and only for rule auto
    count: int | None = None
    one_by_one: bool = False
    ignore_labels: bool = False
    reference_rows: int = DEFAULT_REFERENCE_ROWS
    seed: int = 0
    rule: str = "paper"  # the only one that 0.1.0 had; `clip` chooses its own default
    task: str | None = None
    metric: str | None = None

    @property
    def kind(self) -> str | None:
        """The task, if it was named or the metric implies it."""
        return self.task or next((k for k, own in METRICS_OF.items() if self.metric in own), None)

    def __post_init__(self) -> None:
        require_choice("rule", self.rule, CLIP_RULES)
        require_task(self.task, self.metric)
        if self.task and self.metric:
            require_choice(f"for {self.task}, metric", self.metric, METRICS_OF[self.task])
        if self.rule == "auto" and (self.count is not None or self.ignore_labels):
            raise InputError("count and ignore_labels go with rule paper, not with rule auto")
        if not (isinstance(self.max_share, Real) and 0 <= self.max_share <= 1):
            raise InputError(f"max_share must be from 0 to 1; got {self.max_share!r}")
        if self.rule == "paper" and self.max_share == 1:
            raise InputError("max_share must be below 1 with rule paper")
        if self.count is not None:
            require_whole("count", self.count, 0)
        require_whole("reference_rows", self.reference_rows, 64, 1 << 14)
        require_whole("seed", self.seed, 0, 2**32 - 1)
        _make_plain(self)


def _make_plain(settings: Any) -> None:
    """Cast each field to its declared type: NumPy's, or 1 for True, could not be read back."""
    for each in fields(settings):
        plain: Any = next(iter(get_args(each.type)), each.type)
        if (value := getattr(settings, each.name)) is not None:
            object.__setattr__(settings, each.name, plain(value))


def require_task(task: str | None, metric: str | None = None) -> None:
    if task is not None:
        require_choice("task", task, METRICS_OF)
    if metric is not None:
        require_choice("metric", metric, METRICS)


def require_whole(name: str, value: object, least: int, most: int | None = None) -> None:
    if not isinstance(value, Integral) or int(value) < least or (most and int(value) > most):
        bounds = f"from {least} to {most:,}" if most else f"of at least {least}"
        raise InputError(f"{name} must be a whole number {bounds}; got {value!r}")
