"""The graph of `fit` with no target.

sample ─┬─► learn without each fold ─► adapt to each site, and score it ─┬─► sum up ─► finish
        └─► learn from every site ───────────────────────────────────────┘
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from lsss_dask.arrays import Ints, Label
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.explain.leaks import leaks
from lsss_dask.explain.terms import Terms
from lsss_dask.fitting import graph as steps
from lsss_dask.fitting.findings import site_names
from lsss_dask.fitting.graph import Fields
from lsss_dask.fitting.predictor import Predictor, WrittenLabel
from lsss_dask.fitting.ranges import Ranges
from lsss_dask.fitting.result import Model
from lsss_dask.fitting.seen_rows import KeptSource
from lsss_dask.fitting.site_models import SiteModels
from lsss_dask.fitting.site_scores import SiteScore, new_site_score, worst_first
from lsss_dask.fitting.sites.adapting import FittedSite, SiteFitter, new_site_model
from lsss_dask.fitting.sites.folds import FoldSources, deal, learn_without, with_holdout
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.learning.sample import STAGE as LEARNING
from lsss_dask.learning.sample import LearntSources, SourceSample, source_learner
from lsss_dask.models.transfer import TargetModel
from lsss_dask.names import listing
from lsss_dask.settings import Settings
from lsss_dask.store.summaries import sharing_arrays

#: The column that names a new row's site, where the sites were separate inputs.
SITE_COLUMN = "site"


def build(
    given: TransferInputs,
    sizes: Ints,
    settings: Settings,
    sample_rows: int,
    classes: tuple[WrittenLabel, ...],
) -> Plan[Model]:
    graph, seed, schema = Graph(), settings.seed, given.target_data.schema
    folds = deal(sizes, min(int(sizes.sum()), sample_rows), seed)
    n_folds, add = int(folds.max()) + 1, partial(graph.add, LEARNING)
    learn = source_learner(given, seed, "full", n_at_once=n_folds + 1)
    sample = steps.add_sample(graph, given, seed, sample_rows)
    sample = add(with_holdout, sample, given.task, folds, seed)
    by_fold = [add(learn_without, n, folds, sample, schema, learn) for n in range(n_folds)]
    learnt = add(learn, sample)

    fitter = graph.constant(
        SiteFitter(given.task, tuple(sorted(schema.categories)), len(sizes), seed)
    )
    each = [
        graph.add(
            "fitting the sites", SiteFitter.__call__, fitter, place, sample, by_fold[folds[place]]
        )
        for place in np.argsort(folds, kind="stable").tolist()
    ]
    sites, add = graph.reduce("merging", _joined, each), partial(graph.add, "summing up")
    inputs = None if given.grouped else tuple(data.name for data in given.sources)
    new_site = add(new_site_model, learnt, sample, sites)
    models = add(_site_models, given.options.group or SITE_COLUMN, inputs, sample, sites)
    warnings = add(_with_wild_sites, given.warnings, learnt, sample, inputs)
    fields = [
        add(_of_models, new_site, models, sample, given.encoder, classes, seed),
        add(_of_scores, sites, sample, inputs, given.terms),
        add(_of_folds, by_fold),
        add(steps.of_sample, learnt, sample, schema, warnings),
        graph.constant(
            steps.described(given, settings, sample_rows) | {"target_name": "every site"}
        ),
    ]
    return steps.finish(graph, fields, given.output, [data.location for data in given.sources])


def _joined(parts: Sequence[Sequence[FittedSite]]) -> list[FittedSite]:
    """Join the lists of sites, and share the arrays that are equal.

    A fold's sites have the same tree splits, of which each worker has made its own copy.
    """
    return sharing_arrays([site for part in parts for site in part], list[FittedSite])


def _site_models(
    column: str, inputs: Sequence[str] | None, sample: SourceSample, sites: Sequence[FittedSite]
) -> SiteModels:
    names: Sequence[Label] = site_names(sample, inputs) if inputs else sample.sources
    return SiteModels.of(column, [names[s.place] for s in sites], [s.model for s in sites])


def _of_models(
    new_site: TargetModel,
    sites: SiteModels,
    sample: SourceSample,
    encoder: Encoder,
    classes: tuple[WrittenLabel, ...],
    seed: int,
) -> Fields:
    seen, schema = [sample.rows.X], encoder.schema
    predictor = Predictor(
        new_site, encoder.concealed(seen), classes, Ranges.of(seen, schema), sites=sites
    )
    return {
        "predictor": predictor,
        "importances": steps.importances(new_site, sample.rows, schema, seed),
    }


def _of_scores(
    sites: Sequence[FittedSite], sample: SourceSample, inputs: Sequence[str] | None, terms: Terms
) -> Fields:
    names, sizes = site_names(sample, inputs), sample.sizes.tolist()
    scores = [
        SiteScore(names[s.place], sizes[s.place], s.estimate, s.as_new_site, number)
        for number, s in enumerate(sites)
    ]
    found = {"sites": worst_first(scores), "new_site": new_site_score(scores)}
    return found | {"site_names": names, "leaks": leaks([sample.rows], terms)}


def _with_wild_sites(
    warnings: tuple[str, ...],
    learnt: LearntSources,
    sample: SourceSample,
    inputs: Sequence[str] | None,
) -> tuple[str, ...]:
    if not learnt.wild_sites:
        return warnings
    names = site_names(sample, inputs)
    warning = (
        f"The labels of {listing([names[place] for place in learnt.wild_sites], 5)} lie far from "
        "all other sites', as if in another unit. They teach the others nothing, and widen what "
        "is stated for a new site; if they are faulty, mend them and run again."
    )
    return (*warnings, warning)


def _of_folds(by_fold: Sequence[FoldSources]) -> Fields:
    kept = (KeptSource(fold.learnt.model, fold.seen) for fold in by_fold if fold.learnt.model)
    return {"fold_sources": tuple(kept)}
