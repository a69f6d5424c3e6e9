"""What the other sites teach: the source model, fitted without the site that it is to judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Bools, Floats, Ints, Matrix
from lsss_dask.clipping.label_scale import LabelScale
from lsss_dask.clipping.sample import ScoredSample, thinned
from lsss_dask.data.rows import Rows
from lsss_dask.divergence.space import WIDEST, Sphere
from lsss_dask.divergence.spuriousness import FEWEST_ROWS
from lsss_dask.models.transfer import Effort, fit_source
from lsss_dask.models.transfer.learners.features import Features, features_of
from lsss_dask.models.transfer.learners.margin import Margin
from lsss_dask.models.transfer.training import Training
from lsss_dask.tasks.likelihood import Classes, Likelihood, Numbers

MOST_PANELS = 6  # with at most this many sites, each is a panel of its own
MOST_VOTERS = 16  # sites, up to which the first consensus is a vote

_USUAL_PANELS = 4
_MOST_ROWS = 6_000  # to train on
_MOST_VOTES = 3  # times the median site's
_LABEL_NOISE = 0.02  # so that no class is ever impossible
_GATE_STEPS, _LEAST_CATEGORY = 4, 20


@dataclass(frozen=True)
class Consensus:
    likelihood: Likelihood
    margin: Margin

    def predict(self, X: Matrix) -> Floats:
        """Return class probabilities, or a column of standardised numbers."""
        predicted = self.likelihood.predictions(self.margin(X))
        if not self.likelihood.n_classes:
            return predicted
        return (1 - _LABEL_NOISE) * predicted + _LABEL_NOISE / self.likelihood.n_classes


@dataclass(frozen=True)
class Panels:
    """The sites, dealt into panels. Each panel is judged by the consensus of the others."""

    panel_of: Ints  # by site
    votes: Floats  # by site
    known: Bools  # by (site, stratum): whether the other panels have such labels
    n_classes: int
    scale: LabelScale
    features: Features  # that a region's gate is linear in
    of_points: bool  # whether `features` are of the projected points, as for wide or sparse data

    @classmethod
    def of(cls, sample: ScoredSample) -> Self:
        assert sample.task
        sizes, n_classes = sample.references.sizes, sample.task.n_classes
        n_panels = len(sizes) if len(sizes) <= MOST_PANELS else _USUAL_PANELS
        panel_of = np.argsort(np.argsort(-sizes.sum(axis=1), kind="stable")) % n_panels
        in_panel = np.array([sizes[panel_of == panel].sum(axis=0) for panel in range(n_panels)])
        known = (sizes.sum(axis=0) - in_panel[panel_of] >= FEWEST_ROWS) | (not n_classes)
        sound = ~sample.wild
        sites = sample.references.sources[sound]
        scale = LabelScale() if n_classes else LabelScale.of(sample.rows.y[sound], sites)
        X, categorical = sample.rows.X, tuple(sample.request.schema.categories)
        if of_points := sp.issparse(X) or X.shape[1] > WIDEST:
            X, categorical = Sphere.unrolled(sample.references.points), ()
        training = Training(_likelihood(n_classes), categorical, "light", 0)
        features = features_of(Rows(X), training, _LEAST_CATEGORY, n_steps=_GATE_STEPS)
        return cls(
            panel_of, _votes(sizes.sum(axis=1)), known, n_classes, scale, features, of_points
        )

    def labels(self, y: Floats) -> Floats:
        """Return class codes as they are, or standardised numbers."""
        return y if self.n_classes else self.scale.standardised(y)

    def gate_features(self, X: Matrix, points: Floats) -> Floats:
        return np.asarray(self.features.transform(Sphere.unrolled(points) if self.of_points else X))

    def fit(
        self, sample: ScoredSample, trusted: Bools, effort: Effort = "light"
    ) -> Consensus | None:
        """Return the consensus of the `trusted` references, each site weighted by its vote."""
        sites = sample.references.sources
        weights = sample.weights * (self.votes / np.bincount(sites))[sites]
        used = thinned(trusted & (weights > 0), _MOST_ROWS)
        y = self.labels(sample.rows.y[used])
        if len(np.unique(y)) < 2:
            return None
        y = y if self.n_classes else y.clip(-self.scale.bound, self.scale.bound)
        rows, request = Rows(sample.rows.X[used], y).assign(weight=weights[used]), sample.request
        categorical, seed = tuple(request.schema.categories), request.settings.seed
        source = fit_source(rows, _likelihood(self.n_classes), categorical, seed, effort=effort)
        return Consensus(source.likelihood, source.mixture(source.shares[:, None]))


def own_opinion(
    sample: ScoredSample, panels: Panels, site: int, trusted: Bools
) -> tuple[Floats, float] | None:
    """Return what one of a few sites alone would predict for every reference, and its vote."""
    own = sample.references.sources == site
    model = panels.fit(sample, trusted & own) if 2 < len(panels.panel_of) <= MOST_VOTERS else None
    return (model.predict(sample.rows.X), panels.votes[site]) if model else None


def majority_opinion(opinions: Sequence[tuple[Floats, float] | None]) -> Floats | None:
    """Return the weighted median of at least three sites' own predictions.

    Among few sites, a pooled model may side with two that share a fault. A median does not.
    """
    given = [each for each in opinions if each]
    if len(given) < 3:
        return None
    predictions, votes = (np.array(each) for each in zip(*given, strict=True))
    middle = np.quantile(predictions, [0.499, 0.501], 0, method="inverted_cdf", weights=votes).mean(
        0
    )
    return np.asarray(middle if middle.shape[1] == 1 else middle / middle.sum(1, keepdims=True))


def outcomes(consensus: Floats, y: Floats) -> Floats:
    """Return the labels in the consensus's shape: a column of numbers, or one for each class."""
    n_columns = consensus.shape[1]
    return y[:, None] if n_columns == 1 else (y[:, None] == np.arange(n_columns)).astype(float)


def _votes(n_rows: Ints) -> Floats:
    """Return the root of each site's size, but at most half as much as all the others have."""
    votes = np.sqrt(n_rows)
    votes = np.minimum(votes, _MOST_VOTES * np.median(votes))
    return np.asarray(np.minimum(votes, (votes.sum() - votes) / 2))


def _likelihood(n_classes: int) -> Likelihood:
    return Classes(n_classes) if n_classes else Numbers()
