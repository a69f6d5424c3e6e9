"""Cut a result again under another rule, from its scores alone."""

from dataclasses import fields, replace
from typing import Any

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.conformal.rules import RULES
from lsss_dask.data.options import ReadOptions
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError, require_choice
from lsss_dask.models.scorers import Scorer
from lsss_dask.readers import inputs
from lsss_dask.selection.blocks import Scoring
from lsss_dask.selection.graph import SelectGraph
from lsss_dask.selection.result import Selection, Selections, open_stored
from lsss_dask.selection.summary import SourceTest
from lsss_dask.store.files import PathLike, locate
from lsss_dask.store.output import Output, finished_kind


class _AlreadyScored(Scorer):
    """Scores a "source" whose one feature is its score."""

    def __init__(self, test: SourceTest) -> None:
        self.target_scores, self.target_codes = test.target_scores, test.target_codes

    def score(self, X: Matrix, codes: Ints, start: int) -> tuple[Floats, Floats]:
        scores = X.ravel()
        return scores, scores


def recut(
    result: Selection | Selections | PathLike,
    rule: str,
    *,
    epsilon: float | None = None,
    max_rows: int | None = None,
    balance: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    client: Any = None,
    progress: bool | None = None,
) -> Any:
    """A selection, or the path of one, under another rule. The arguments are those of `select`.

    A stored result's inputs are not read, and need not exist any more.
    """
    if rule == "auto":
        raise InputError("auto validates on the features, which a result lacks; run select for it")
    require_choice("rule", rule, RULES)
    old = _selections(result)
    first = old.sources[0] if isinstance(old, Selections) else old
    earlier = old.sources if isinstance(old, Selections) else (old,)
    epsilon = first.epsilon if epsilon is None else epsilon
    settings = replace(
        first.settings, rule=rule, epsilon=epsilon, max_rows=max_rows, balance=balance
    )
    origins = [first.target_origin, *(each.source_origin for each in earlier)]
    places = [old.out, *(origin.location for origin in origins if origin)]
    output = None if out is None else Output.at(out, filter(None, places), overwrite)

    graph, codes = Graph(), tuple(range(len(first.classes)))
    counting = replace(settings, method="convolution")  # the set test stands, so ranks are idle
    scoring = graph.add("counting", Scoring.of, _AlreadyScored(first), codes, counting, "")
    job = SelectGraph(graph, scoring, settings, output)
    named = [(each.name, (each.scores[:, None], each.columns("codes"))) for each in earlier]
    job.score(inputs.open_inputs(named, ReadOptions()))
    job.weigh_evidence([_test_at(each, epsilon) for each in earlier])
    datasets = [each.datasets for each in earlier]
    plan = job.finish(job.choose_by_rule(), isinstance(old, Selections), datasets)
    return run(plan, client, progress)


def _selections(result: Any) -> Selection | Selections:
    stored = inputs.is_path(result) and finished_kind(locate(result)) == "select"
    opened = open_stored(locate(result)) if stored else result
    if not isinstance(opened, Selection | Selections):
        raise InputError("only the result of select can be cut again")
    return opened


def _test_at(selection: Selection, epsilon: float) -> SourceTest:
    test = {each.name: getattr(selection, each.name) for each in fields(SourceTest)}
    return replace(SourceTest(**test), relevant=selection.p_value >= epsilon)
