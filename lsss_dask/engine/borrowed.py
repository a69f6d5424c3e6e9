"""Holding back the chunks of a Dask input until the tasks that read them can run.

Dask runs any task whose inputs are ready. Left alone it would load a whole input while the model
that scores it is still being fitted, and keep each chunk from one pass over it to the next. So
each pass gets its own copy of the input's tasks, which waits for all that the pass waits for.
"""

import operator
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from dask.task_spec import Alias, DataNode, List, Task, TaskRef

from lsss_dask.engine.graph import Graph
from lsss_dask.internals.dask_parts import as_nodes, has_peer_shuffle

Nodes: TypeAlias = dict[Any, Any]


def with_gated_loads(graph: Graph, *first: Any) -> tuple[Nodes, Nodes]:
    """Return the graph's own and borrowed tasks, with each pass's loads waiting until it can run.

    No chunk is loaded before the keys `first`.
    """
    own, borrowed = dict(graph.own), dict(graph.borrowed)
    nodes = as_nodes(borrowed)
    # What is in memory already, here or on the cluster, is shared by every pass.
    computed = {key: node for key, node in nodes.items() if not isinstance(node, DataNode)}
    for waits_for, readers in _passes(own, computed).items():
        keys = _needed_by(readers, computed)
        if not (waits_for or first) or has_peer_shuffle(keys):
            continue
        token = uuid.uuid4().hex
        gate = Task((f"ready-{token}", 0), len, List(*map(TaskRef, (*waits_for, *first))))
        names = {key: _renamed(key, token) for key in keys}
        borrowed[gate.key] = gate
        borrowed |= {names[key]: _copy(computed[key], key, names, gate.key) for key in keys}
        own |= {reader.key: reader.substitute(names) for reader in readers}
    return own, borrowed


def _passes(own: Nodes, computed: Nodes) -> dict[frozenset[Any], list[Any]]:
    """Group the tasks that read chunks by the dependencies that they share with other readers."""
    readers = [task for task in own.values() if any(key in computed for key in task.dependencies)]
    uses = Counter(key for task in readers for key in task.dependencies if key in own)
    shared = {key for key, n in uses.items() if n > 1 and not isinstance(own[key], DataNode)}
    passes = defaultdict(list)
    for task in readers:
        passes[frozenset(task.dependencies & shared)].append(task)
    return passes


def _needed_by(tasks: Iterable[Any], computed: Nodes) -> set[Any]:
    found, waiting = set(), [key for task in tasks for key in task.dependencies]
    while waiting:
        if (key := waiting.pop()) in computed and key not in found:
            found.add(key)
            waiting.extend(computed[key].dependencies)
    return found


def _renamed(key: Any, token: str) -> Any:
    """Add `token` to a key's name.

    Chunks stay in one group, whose size tells a scheduler to start only a few at a time.
    """
    return (f"{key[0]}-{token}", *key[1:]) if isinstance(key, tuple) else f"{key}-{token}"


def _copy(node: Any, key: Any, names: Mapping[Any, Any], gate: Any) -> Any:
    if type(node) in (Task, Alias) and any(each in names for each in node.dependencies):
        return node.substitute(names, key=names[key])
    # Only built-in functions, since these tasks also reach workers that lack this package.
    return Task(names[key], operator.getitem, List(TaskRef(gate), node.substitute(names)), 1)
