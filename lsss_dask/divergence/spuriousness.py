"""How much denser a row's own source is around it than the other sources are, within its class.

That log density ratio is the row's contribution to the global divergence. It is measured as the
log of a ratio of distances, each the mean distance to the nearest `mass` share of a sample. Equal
shares make the ratio 1 for equal densities, whatever the samples' sizes and the data's dimension.
Its unit is its own spread when the same rows are dealt to the sources at random.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.divergence.kernels import nearest_distances
from lsss_dask.divergence.references import References

FEWEST_ROWS = 5  # of a class in a source, and in the others together, for a comparison
STANDS_OUT = 4.0  # an excess that chance does not explain

_NEIGHBOURS = 10
_MOST_POOLS = 3
_MOST_UNEVEN = 3  # times as many rows on one side of a comparison as on the other
_SHUFFLED_ROWS = 1000


@dataclass(frozen=True)
class StratumScorer:
    """One stratum against the same class elsewhere. Index arrays point into the references."""

    own: Ints
    pools: tuple[Ints, ...]  # the other sources, pooled into a few so that the cost is bounded
    other_classes: tuple[Ints, Ints]  # rows of other classes: in this source, and in the others
    mass: float
    floor: float = 0.0  # added to distances, since those between duplicates are 0
    centre: float = 0.0
    spread: float = 1.0

    def score(
        self, queries: Floats, is_own: Bools, points: Floats, kept: Bools
    ) -> tuple[Floats, Floats]:
        """Each query's excess density, and its spuriousness.

        `is_own` marks the queries that are among `own`. References that are not `kept` no longer
        speak for the other sources. They still show where their own source was dense, or the last
        rows of a cluster would look ordinary and be left behind.
        """
        pools = [points[left] for pool in self.pools if len(left := pool[kept[pool]])]
        n_kept = np.count_nonzero(kept[self.own])
        if n_kept < 2 or not pools:
            return np.zeros(len(queries)), np.zeros(len(queries))
        within = _mean_distance(queries, points[self.own], self.mass * (n_kept - 1), is_own)
        elsewhere = self._log_distance(queries, pools)
        excess = (elsewhere - np.log(within + self.floor) - self.centre) / self.spread
        # A shift of the whole source leaves the boundary between classes where it was. So of an
        # excess that stands out, the part that the source's other classes lack counts twice.
        spuriousness, high = excess.copy(), np.flatnonzero(excess > STANDS_OUT)
        if len(high):
            shared = self._excess_of_other_classes(queries[high], points, kept)
            spuriousness[high] += np.maximum(excess[high] - shared, 0)
        return excess, spuriousness

    def _excess_of_other_classes(self, queries: Floats, points: Floats, kept: Bools) -> Floats:
        ours, theirs = self.other_classes[0], self.other_classes[1][kept[self.other_classes[1]]]
        if min(len(ours), len(theirs)) < FEWEST_ROWS:
            return np.zeros(len(queries))
        within, elsewhere = (self._log_distance(queries, [points[rows]]) for rows in (ours, theirs))
        return np.maximum(elsewhere - within, 0) / self.spread

    def calibrated(self, points: Floats, rng: np.random.Generator) -> "StratumScorer":
        """Return a copy whose floor, centre and spread come from shuffling rows among sources."""
        everyone = np.concatenate([self.own, *self.pools])
        ends = np.cumsum([len(self.own), *map(len, self.pools[:-1])])
        trials = []
        for _ in range(min(max(_SHUFFLED_ROWS // len(self.own), 1), 16)):
            own, *pools = np.split(points[rng.permutation(everyone)], ends)
            within = _mean_distance(own, own, self.mass * (len(own) - 1), np.ones(len(own), bool))
            trials.append([within, *(_mean_distance(own, p, self.mass * len(p)) for p in pools)])
        distances = np.concatenate(trials, axis=1)
        floor = 0.2 * float(distances[distances > 0].mean()) if distances.any() else 0.1
        logs = np.log(distances + floor)
        ratios = logs[1:].mean(axis=0) - logs[0]
        # Duplicates tie however they are dealt, and would hide how much the other rows vary.
        ratios = ratios[np.abs(ratios) > 1e-4]
        if len(ratios) < 2:
            return replace(self, floor=floor)
        return replace(self, floor=floor, centre=float(ratios.mean()), spread=float(ratios.std()))

    def _log_distance(self, queries: Floats, samples: list[Floats]) -> Floats:
        means = [_mean_distance(queries, sample, self.mass * len(sample)) for sample in samples]
        logs: list[Floats] = [np.log(mean + self.floor) for mean in means]
        return sum(logs[1:], logs[0]) / len(logs)


def stratum_scorers(references: References, seed: int) -> dict[int, StratumScorer]:
    """A scorer for each stratum that has enough rows, in itself and elsewhere."""
    # Taking rows in turns from each stratum keeps a large source from speaking for all.
    in_turns = np.argsort(references.ranks, kind="stable")
    sources, classes = references.sources[in_turns], references.classes[in_turns]
    most_rows, scorers = int(references.ranks.max()) + 1, {}
    for stratum, rows in references.members.items():
        source, label = divmod(stratum, references.n_classes)
        others = in_turns[(sources != source) & (classes == label)]
        if min(len(rows), len(others)) < FEWEST_ROWS:
            continue
        own = rows[: _MOST_UNEVEN * len(others)]
        n_others = min(_MOST_UNEVEN * len(own), most_rows, len(others))
        pools = _pools(others, references.sources[others], n_others)
        ours, theirs = (
            in_turns[side & (classes != label)][:n_others].copy()
            for side in (sources == source, sources != source)
        )
        fewer = min(len(own), sum(map(len, pools)))
        mass = min(max(math.sqrt(fewer) / 1.5, 2), _NEIGHBOURS) / fewer
        scorer = StratumScorer(own, pools, (ours, theirs), mass)
        rng = np.random.default_rng([seed, stratum])
        scorers[stratum] = scorer.calibrated(references.points, rng)
    return scorers


def _pools(rows: Ints, sources: Ints, n_rows: int) -> tuple[Ints, ...]:
    """About `n_rows` of `rows`, in as many pools of whole sources as can be filled fairly.

    In one pool, two sources with a similar quirk would vouch for each other.
    """
    sizes = np.bincount(sources)
    for n_pools in range(_MOST_POOLS, 0, -1):
        filled, pool_of = np.zeros(n_pools), np.zeros(len(sizes), int)
        for source in np.argsort(-sizes, kind="stable"):
            pool_of[source] = filled.argmin()
            filled[pool_of[source]] += sizes[source]
        if filled.min() >= max(n_rows / n_pools / 2, FEWEST_ROWS):
            break
    each = math.ceil(n_rows / n_pools)
    return tuple(rows[pool_of[sources] == pool][:each].copy() for pool in range(n_pools))


def _mean_distance(
    queries: Floats, sample: Floats, k: float, is_member: Bools | None = None
) -> Floats:
    """Return the mean distance to the `k` nearest other rows of `sample`; `k` may be fractional."""
    shares = np.minimum(k - np.arange(math.ceil(k)), 1) / k
    if is_member is None or not is_member.any():
        distances = nearest_distances(queries, sample, len(shares))
    else:
        found = nearest_distances(queries, sample, len(shares) + 1)
        distances = np.where(is_member[:, None], found[:, 1:], found[:, :-1])
    means: Floats = (distances * shares).sum(axis=1)
    return means
