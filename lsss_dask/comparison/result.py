"""What `compare` returns: each method's metric in each repeat, and what they add up to."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from scipy.special import ndtri, stdtrit

from lsss_dask.arrays import Floats
from lsss_dask.tasks.metrics import METRICS

CONFIDENCE = 0.95
BASELINE = "target"


@dataclass(frozen=True)
class MethodResult:
    method: str
    metric: str
    value: float
    hard_auc: float | None  # beside an AUC, that of predicted labels
    gain: float  # over the target alone; positive is better, whichever way the metric runs
    margin: float  # half the width of the gain's confidence interval
    mark: str  # "+" for a significant gain, "-" for significant negative transfer, or ""

    def __getattr__(self, name: str) -> float:
        """Return `value` under its metric's name, as in `.auc` or `.r2`."""
        if name == vars(self).get("metric"):
            return self.value
        raise AttributeError(f"there is no {name}; the comparison's metric is in .value")


@dataclass(frozen=True, eq=False)
class Comparison:
    values: dict[str, Floats]  # by method, then by repeat
    hard_aucs: dict[str, Floats]  # empty unless the metric is AUC
    p_values: Floats  # of the set test in each repeat; empty if no rule was compared
    n_train: int
    n_test: int
    n_source: int
    n_source_used: int
    notes: tuple[str, ...] = ()
    metric: str = "auc"
    gain_errors: dict[str, float] | None = None  # from the luck of the target's own rows

    @property
    def aucs(self) -> dict[str, Floats]:
        if self.metric != "auc":
            raise AttributeError(f"this comparison measured {self.metric}, which is in .values")
        return self.values

    @property
    def repeats(self) -> int:
        return len(self.values[BASELINE])

    @property
    def results(self) -> list[MethodResult]:
        """Each method's result, the best first."""
        return sorted(map(self.__getitem__, self.values), key=lambda result: -result.gain)

    def __getitem__(self, method: str) -> MethodResult:
        values = self.values[method]
        gains = METRICS[self.metric].sign * (values - self.values[BASELINE]) + 0.0  # never -0.0
        hard_auc = float(self.hard_aucs[method].mean()) if self.hard_aucs else None
        judged = self.judge(gains, self.gain_errors[method] if self.gain_errors else None)
        return MethodResult(method, self.metric, float(values.mean()), hard_auc, *judged)

    def judge(self, gains: Floats, error: float | None = None) -> tuple[float, float, str]:
        """Return the mean of gains paired by repeat, its margin and its mark.

        Repeats share rows, so more of them must not shrink the margin to nothing. This is Nadeau
        and Bengio's corrected t-test, with the ratio inverted when the training part is smaller.
        The margin also covers the standard `error` from the target's own rows, if it is given.
        """
        level = (1 + CONFIDENCE) / 2
        margin = float(ndtri(level) * (error or 0))
        if self.repeats > 1:
            overlap = min(self.n_test, self.n_train) / max(self.n_test, self.n_train)
            spread = math.sqrt(gains.var(ddof=1) * (1 / self.repeats + overlap))
            margin = max(margin, float(stdtrit(self.repeats - 1, level) * spread))
        gain = float(gains.mean())
        return gain, margin, "+" if gain > margin else "-" if gain < -margin else ""

    @property
    def verdict(self) -> str:
        """The outcome in a few plain sentences."""
        better, worse = ([r.method for r in self.results if r.mark == mark] for mark in "+-")
        sentences = [
            f"One holdout of the target, training on {self.n_train:,} rows and testing on "
            f"{self.n_test:,} later ones."
            if self.repeats == 1
            else f"{self.repeats} holdouts of the target, each training on {self.n_train:,} rows "
            f"and testing on {self.n_test:,}.",
            f"Significantly better than the target alone (+): {', '.join(better) or 'none'}.",
            f"Significantly worse (-): {', '.join(worse) or 'none'}.",
        ]
        if self.n_source_used < self.n_source:
            sentences.append(
                f"Used {self.n_source_used:,} of the {self.n_source:,} source rows: a large source "
                "is sampled, and classes that the target lacks are left out, as are its own rows "
                "and the subjects and times that it is tested on."
            )
        return "\n".join([*sentences, *self.notes])

    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header and rows of text."""
        size = abs(self[BASELINE].value) if self.metric == "mae" else 0  # in the label's own unit
        form = f".{max(3 - math.floor(math.log10(size)), 0) if size else 3}f"
        rows = [
            [r.method, f"{r.value:{form}}", f"{r.gain:+{form}}", f"{r.margin:{form}}", r.mark]
            for r in self.results
        ]
        return ["method", METRICS[self.metric].title, "gain", "margin", ""], rows

    def to_dict(self) -> dict[str, Any]:
        """The summary as strict JSON values."""
        sizes = ("metric", "repeats", "n_train", "n_test", "n_source", "n_source_used")
        values = {method: each.tolist() for method, each in self.values.items()}
        return {
            **{name: getattr(self, name) for name in sizes},
            "results": [asdict(result) | {self.metric: result.value} for result in self.results],
            "values": values,
            **({"aucs": values} if self.metric == "auc" else {}),
            "p_values": self.p_values.tolist(),
            "verdict": self.verdict,
        }

    def __repr__(self) -> str:
        header, rows = self.table()
        widths = [max(map(len, column)) + 2 for column in zip(header, *rows, strict=True)]
        lines = [
            row[0].ljust(widths[0]) + "".join(map(str.rjust, row[1:], widths[1:])).rstrip()
            for row in (header, *rows)
        ]
        return "\n".join([*lines, "", self.verdict])
