"""What `compare` returns: each method's AUC in each repeat, and what they add up to."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from scipy.special import stdtrit

from lsss_dask.arrays import Floats

CONFIDENCE = 0.95
BASELINE = "target"


@dataclass(frozen=True)
class MethodResult:
    method: str
    auc: float
    hard_auc: float  # from predicted labels; with two classes, the balanced accuracy
    gain: float  # in `auc`, over the target alone
    margin: float  # half the width of the gain's confidence interval
    mark: str  # "+" for a significant gain, "-" for significant negative transfer, or ""


@dataclass(frozen=True, eq=False)
class Comparison:
    aucs: dict[str, Floats]  # by method, then by repeat
    hard_aucs: dict[str, Floats]
    p_values: Floats  # of the set test in each repeat; empty if no rule was compared
    n_train: int
    n_test: int
    n_source: int
    n_source_used: int
    notes: tuple[str, ...] = ()

    @property
    def repeats(self) -> int:
        return len(self.aucs[BASELINE])

    @property
    def results(self) -> list[MethodResult]:
        """One for each method, the best first."""
        return sorted(map(self.__getitem__, self.aucs), key=lambda result: -result.auc)

    def __getitem__(self, method: str) -> MethodResult:
        aucs, hard_aucs = self.aucs[method], self.hard_aucs[method]
        judged = self.judge(aucs - self.aucs[BASELINE])
        return MethodResult(method, float(aucs.mean()), float(hard_aucs.mean()), *judged)

    def judge(self, gains: Floats) -> tuple[float, float, str]:
        """The mean of gains paired by repeat, its margin and its mark.

        Repeats share rows, so more of them must not shrink the margin to nothing. This is Nadeau
        and Bengio's corrected t-test, with the ratio inverted when the training part is smaller.
        """
        overlap = min(self.n_test, self.n_train) / max(self.n_test, self.n_train)
        error = math.sqrt(gains.var(ddof=1) * (1 / self.repeats + overlap))
        gain = float(gains.mean())
        margin = float(stdtrit(self.repeats - 1, (1 + CONFIDENCE) / 2) * error)
        return gain, margin, "+" if gain > margin else "-" if gain < -margin else ""

    @property
    def verdict(self) -> str:
        """The outcome in a few plain sentences."""
        better, worse = ([r.method for r in self.results if r.mark == mark] for mark in "+-")
        sentences = [
            f"{self.repeats} holdouts of the target, each training on {self.n_train:,} rows and "
            f"testing on {self.n_test:,}.",
            f"Significantly better than the target alone (+): {', '.join(better) or 'none'}.",
            f"Significantly worse (-): {', '.join(worse) or 'none'}.",
        ]
        if self.n_source_used < self.n_source:
            sentences.append(
                f"Used {self.n_source_used:,} of the {self.n_source:,} source rows: classes that "
                "the target lacks are left out, and a large source is sampled."
            )
        return "\n".join([*sentences, *self.notes])

    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header and rows of text."""
        rows = [
            [r.method, f"{r.auc:.3f}", f"{r.gain:+.3f}", f"{r.margin:.3f}", r.mark]
            for r in self.results
        ]
        return ["method", "AUC", "gain", "margin", ""], rows

    def to_dict(self) -> dict[str, Any]:
        """The summary as strict JSON values."""
        sizes = ("repeats", "n_train", "n_test", "n_source", "n_source_used")
        return {
            **{name: getattr(self, name) for name in sizes},
            "results": [asdict(result) for result in self.results],
            "aucs": {method: values.tolist() for method, values in self.aucs.items()},
            "p_values": self.p_values.tolist(),
            "verdict": self.verdict,
        }

    def __repr__(self) -> str:
        header, rows = self.table()
        lines = ["{:<20}{:>6}{:>8}{:>8} {}".format(*row).rstrip() for row in (header, *rows)]
        return "\n".join([*lines, "", self.verdict])
