"""The graph of a clipping job: two passes over the rows, with the greedy removal between them.

draw from blocks ─► merge ─► model ─┬► assess blocks ─► count_removals ─► cut blocks ─┬► finish
                                    └► measure pairs of sources ─────────────┘
"""

from functools import partial

from dask.task_spec import TaskRef

from lsss_dask.clipping import blocks, sample
from lsss_dask.clipping.inputs import ClipInputs
from lsss_dask.clipping.result import Clipping
from lsss_dask.clipping.scoring import Request, fit_model
from lsss_dask.clipping.summary import Described
from lsss_dask.clipping.summing import pairs_of, sum_up
from lsss_dask.data.sources import SourceInput
from lsss_dask.divergence.pairs import Pairs
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.passes import Passes
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.sampling import add_sample, shared_block_rows

_MOST_BLOCKS = 2_000  # one task holds the tallies of them all
_MOST_PAIR_TASKS = 512


def build(given: ClipInputs, request: Request, described: Described) -> Plan[Clipping]:
    graph, heights = Graph(), shared_block_rows(given.datasets, _MOST_BLOCKS)
    drawn = _add_sample(graph, given, request)
    model = graph.add("clipping the sample", fit_model, drawn, request)
    passes = Passes(graph, blocks.WORK, model, given.output)
    inputs = list(map(passes.score, given.datasets, heights, SourceInput.of_each(given.datasets)))

    pairs = graph.add("comparing pairs", pairs_of, model)
    # The pairs are dealt among a fixed number of tasks, since groups may not be known yet.
    n = min(max(4 * (len(given.known_names) or 4) ** 2, 16), _MOST_PAIR_TASKS)
    shares = [graph.add("comparing pairs", Pairs.measure, pairs, share, n) for share in range(n)]

    add, counts = partial(graph.add, "choosing rows"), [len(each.blocks) for each in inputs]
    removals = add(
        blocks.count_removals, model, [block for each in inputs for block in each.blocks]
    )
    decisions = [add(blocks.of_input, removals, sum(counts[:i]), n) for i, n in enumerate(counts)]
    summary = add(sum_up, described, model, removals, pairs, shares)
    return passes.cut(decisions, summary, partial(Clipping.of, datasets=given.datasets))


def _add_sample(graph: Graph, given: ClipInputs, request: Request) -> TaskRef:
    sampler = sample.sampler(
        request.settings.reference_rows,
        max(data.row_bytes for data in given.datasets),
        1 if request.grouped else len(given.datasets),
        request.settings.seed,
    )
    return add_sample(graph, sampler, request.stratify, given.datasets, given.output)
