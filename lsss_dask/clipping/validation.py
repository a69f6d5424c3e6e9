"""Does removing the contradicting rows help a source that was left out?

Each fold finds those rows again without its test sources, and trains each kind of model with and
without them. The test leaves out the test sources' own quirks, as the paper's does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.clipping import contradiction
from lsss_dask.clipping.sample import ScoredSample
from lsss_dask.clipping.summary import Gain
from lsss_dask.data.roles import NO_SUBJECT
from lsss_dask.data.rows import Rows
from lsss_dask.divergence.greedy import rescored, within_limits
from lsss_dask.models import defaults
from lsss_dask.models.learner import Learner
from lsss_dask.tasks.folds import make_folds
from lsss_dask.tasks.task import Task

N_FOLDS = 4

_MANY = 0.05  # of all rows; real sources without a fault seldom have so many that contradict
_CLEAR = 3  # standard errors: two models are tried, and the test lacks its own quirks
_GAIN_OVER_LOSS = 5  # one model's loss is passed over if the other gains this many times as much
_FEWEST_IN_QUESTION = 5
_FEWEST_ROWS, _MOST_ROWS = 20, 8_000  # to train or test on
_MOST_CLASSES_FOR_TREES = 20  # each class has trees of its own
_QUICK_BOOSTING = {"n_estimators": 30, "learning_rate": 0.25, "num_leaves": 16, "max_bin": 63}


@dataclass(frozen=True)
class RemovalEvidence:
    contradicting: Bools  # of the references
    share: float  # of all rows, that those in unprotected sources stand for
    gains: tuple[Gain, ...]  # none if there was nothing to try, or no way to try it

    @property
    def favours_removal(self) -> bool:
        """The models must not lose, alone or together. If the rows are few, one must gain."""
        if not self.gains or sum(each.gain for each in self.gains) < 0:
            return False
        slight = max(each.gain for each in self.gains) / _GAIN_OVER_LOSS
        if any(-each.gain > max(each.error, slight) for each in self.gains):
            return False
        return self.share >= _MANY or any(g.gain > _CLEAR * g.error for g in self.gains)


def candidates(sample: ScoredSample) -> Bools:
    return contradiction.contradicting(sample, np.ones(len(sample.rows), bool), sample.standing_out)


def try_fold(sample: ScoredSample, quirks: Bools, number: int) -> dict[str, Floats]:
    """For each kind of model: the metric with all rows, the gain, and the gain's error."""
    task, references, rows = sample.task, sample.references, contradiction.for_linear_model(sample)
    rows = rows.assign(subject=_subjects(rows))
    train, seen, test = _split(rows, sample.request.settings.seed, number)
    test &= ~quirks
    # A fold that trains on hardly any of the rows in question says nothing about them.
    in_question = quirks & train & sample.unprotected
    enough = min(train.sum(), test.sum()) >= _FEWEST_ROWS
    if task is None or in_question.sum() < _FEWEST_IN_QUESTION or not enough:
        return {}
    values = rescored(references, sample.scorers, sample.greedy, seen)
    odd = values > sample.greedy.thresholds[references.sources]
    removable = contradiction.contradicting(sample, seen, odd) & train
    train, test = (contradiction.thinned(each, _MOST_ROWS) for each in (train, test))
    clipped = train.copy()
    clipped[within_limits(references, values, removable, sample.limits)] = False
    found = {}
    for name, (learner, own) in _learners(sample, task, rows).items():
        sets = [train] if (clipped == train).all() else [train, clipped]
        predictions = [learner.train(own[each]).predict(own[test]) for each in sets]
        measured = task.measure(np.array(predictions), own[test])
        gains = measured.over(0)
        found[name] = np.array([measured.values[0], gains.values[-1], gains.errors[-1]])
    return found if np.isfinite(list(found.values())).all() else {}


def weigh(
    sample: ScoredSample, quirks: Bools, folds: Sequence[dict[str, Floats]]
) -> RemovalEvidence:
    tried, gains = [fold for fold in folds if fold], []
    for name in tried[0] if tried else ():
        before, gain, error = np.transpose([fold[name] for fold in tried])
        # The next source differs from these as they do from one another.
        between = gain.var(ddof=1) if len(tried) > 1 else 0
        variance = max(np.square(error).mean(), between) / len(tried)
        gains.append(Gain(name, float(before.mean()), float(gain.mean()), float(variance**0.5)))
    share = np.average(quirks & sample.unprotected, weights=sample.references.weights)
    return RemovalEvidence(quirks, float(share), tuple(gains))


def _subjects(rows: Rows) -> Ints | None:
    subjects = rows.extra.get("subject")
    if subjects is None:
        return None
    return np.where(subjects == NO_SUBJECT, np.arange(len(rows), dtype=np.uint64), subjects)


def _split(rows: Rows, seed: int, number: int) -> Bools:
    """The rows that one fold trains on, those that its clipping may look at, and its test."""
    sources, subjects = rows.extra["source"], rows.extra.get("subject")
    folds = make_folds(len(rows), seed, N_FOLDS, subjects=sources, times=rows.extra.get("time"))
    train, seen, test = masks = np.zeros((3, len(rows)), bool)
    if number >= len(folds):
        return masks
    training, testing = folds[number]
    train[training] = seen[training] = True
    if len(np.unique(sources[training])) == 1:  # it needs something to be compared with
        own = None if subjects is None else subjects[testing]
        for half in make_folds(len(testing), seed, holdout=0.5, subjects=own):
            seen[testing[half.train]], testing = True, testing[half.test]
    test[testing] = True
    if subjects is not None:
        train &= ~np.isin(subjects, subjects[test])
        seen &= ~np.isin(subjects, subjects[test])
    masks &= rows.weights > 0
    return masks


def _learners(sample: ScoredSample, task: Task, rows: Rows) -> dict[str, tuple[Learner, Rows]]:
    """A far cluster tilts a linear model and is nothing to trees, so both are asked."""
    learners = {"linear": (contradiction.linear_learner(task), rows)}
    if task.n_classes <= _MOST_CLASSES_FOR_TREES:
        schema = sample.request.schema
        trees = Learner.of("boosted trees", "boosting", task, schema, sample.request.settings.seed)
        trees.model.set_params(**_QUICK_BOOSTING)
        if defaults.default_kind(task, schema) == "boosting":
            learners["boosting"] = trees, replace(rows, X=sample.rows.X)
        else:
            learners["boosting"] = replace(trees, fit_keywords={}), rows
    return learners
