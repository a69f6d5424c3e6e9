"""Labels that are classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lsss_dask import labels
from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.tasks.likelihood import Classes
from lsss_dask.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class Classification(Task):
    kind = "classification"
    model_kind = "classifier"

    classes: tuple[Label, ...]
    metric_name: str = "auc"

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def likelihood(self) -> Classes:
        return Classes(self.n_classes, balanced=self.metric_name == "balanced_accuracy")

    @property
    def strata(self) -> tuple[Label, ...]:
        return self.classes

    def _encode(self, y: Any, name: str) -> tuple[Any, Ints]:
        codes = labels.encode(y, self.classes, name)[0]
        return codes, codes

    def nonconformity(self, predictions: Floats, y: Any) -> Floats:
        """Return the paper's score: the probability that goes to other classes."""
        known = y < self.n_classes
        probability = predictions[np.arange(len(y)), y * known] * known
        scores: Floats = np.clip(1 - probability.astype(np.float64), 0, 1)
        return scores

    def forest(self, n_trees: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(n_trees)

    def linear(self) -> Any:
        from sklearn.linear_model import LogisticRegression
        from sklearn.svm import LinearSVC

        if self.metric_name == "log_loss":  # a margin is no probability
            return LogisticRegression(max_iter=500)
        return LinearSVC(class_weight="balanced", dual=False, tol=1e-3, random_state=0)

    def boosting(self) -> Any:
        from lightgbm import LGBMClassifier

        return LGBMClassifier()
