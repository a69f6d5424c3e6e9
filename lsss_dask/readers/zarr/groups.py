"""Opening a Zarr group with arrays `X` and `y`, ours or another writer's."""

import difflib
import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import zarr

from lsss_dask.arrays import Label
from lsss_dask.data.dataset import Dataset, as_column, in_memory
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.data.roles import sampled_time_forms
from lsss_dask.data.times import agreed_forms
from lsss_dask.errors import InputError
from lsss_dask.labels import as_array
from lsss_dask.names import Names, key, listing
from lsss_dask.readers.zarr.arrays import Node, Values, dimensions, open_features
from lsss_dask.readers.zarr.columns import MemoryColumn, StoredColumn, find_column, open_column
from lsss_dask.readers.zarr.dataset import LoadedStore, ZarrDataset, dataset_of
from lsss_dask.store import files
from lsss_dask.store.arrays.opening import read_only_store
from lsss_dask.store.attributes import read_attributes
from lsss_dask.store.description import Description, read_description
from lsss_dask.store.retrying import UnavailableError


def open_zarr(location: str, name: str, options: ReadOptions) -> ZarrDataset:
    data = _open_group(_node(_root(location, name), location, options), name, options)
    schema = data.schema
    columns = [schema.feature_names, [*schema.categories.items()], [*schema.offsets.items()]]
    described = json.dumps([data.n_rows, schema.n_features, *columns]).encode()
    stamp = hashlib.sha256(described).hexdigest()[:16]
    return replace(data, origin=Origin(location, stamp, options, piece_rows=data.chunk_rows))


def open_arrays(name: str, X: Any, y: Any, options: ReadOptions) -> Dataset:
    """Open a user's Zarr group, or features and labels of which either is a Zarr array.

    They are read as their paths would be; into memory, if other processes could not open them.
    """
    location = location_of(X)
    if isinstance(X, zarr.Group) and X.attrs.get("encoding-type") != "csr_matrix":
        if location:
            return open_zarr(location, name, options)
        return _open_group(_node(X, None, options), name, options).loaded()
    labels = open_column(_node(y, location_of(y), options)) if _is_node(y) else None
    if labels and not (location and location_of(y)):
        y, labels = labels.read(0, labels.shape[0]), None
    if not _is_node(X):
        return in_memory(name, X, y)
    loaded = None if y is None or labels else MemoryColumn(as_column(y))
    features = open_features(_node(X, location, options))
    data = dataset_of(name, location or name, features, labels or loaded)
    return data if location else data.loaded()


def require_label(opened: Sequence[Any], options: ReadOptions) -> None:
    """Raise if no input has the named label. A store may call it `y`, if another has the name."""
    stores = [data for data in opened if isinstance(data, ZarrDataset | LoadedStore)]
    lacking = [data for data in stores if not data.label_found]
    named = [d for d in opened if d.origin or d.schema.feature_names or d in stores]
    if lacking and len(lacking) == len(named):
        raise _no_label(lacking[0].name, options, ["y"] if lacking[0].schema.labelled else [])


def has_own_groups(location: str) -> bool:
    """Whether this is a store of ours that has groups."""
    described = read_description(read_attributes(location) or {}, location)
    return bool(described and described.schema.grouped)


def location_of(node: Any) -> str | None:
    """Where a Zarr array or group is, if other processes can open it there."""
    store = node.store if _is_node(node) else None
    if isinstance(store, zarr.storage.LocalStore):
        return files.locate(store.root / node.path)
    if isinstance(store, zarr.storage.FsspecStore):
        return files.locate(store.fs.unstrip_protocol(f"{store.path}/{node.path}"))
    return None


def _is_node(item: object) -> bool:
    return isinstance(item, zarr.Array | zarr.Group)


def _node(opened: Any, location: str | None, options: ReadOptions) -> Node:
    lenient = options.allow_empty_chunks or location is None
    return Node(opened, location or opened.name, "always" if lenient else "plausible", not location)


def _root(location: str, name: str) -> zarr.Group:
    try:
        return zarr.open_group(read_only_store(location), mode="r", use_consolidated=False)
    except UnavailableError:
        if files.exists(location):
            raise
    except (ValueError, TypeError, KeyError, OSError, ImportError):
        if files.exists(location):
            fix = "; unpack it first" if location.lower().endswith(".zip") else ""
            raise InputError(f"{name} is not a Zarr group with arrays X and y{fix}") from None
    raise InputError(f"{name} does not exist")


def _open_group(group: Node, name: str, options: ReadOptions) -> ZarrDataset:
    try:
        if "X" not in group.opened:
            raise InputError(f"{name} has no array X")
        if described := read_description(group.opened.attrs, name):
            return _open_ours(replace(group, absent="never"), described, name, options)
        return _open_foreign(group, name, options)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{name} has unreadable Zarr metadata: {error}") from None


def _open_foreign(group: Node, name: str, options: ReadOptions) -> ZarrDataset:
    X, named = open_features(group["X"]), find_column(group, options.label)
    y, groups = named or find_column(group, "y"), find_column(group, options.group)
    if options.group and not groups:
        raise InputError(f"{name} has no array {options.group}")
    if options.label and not named:
        _require_nothing_like_label(group, name, options)
    axes = dimensions(X.stored.array) if isinstance(X, Values) else []
    if y and len(axes) == len(set(axes)) == 2 and dimensions(y.values.stored.array) == axes[1:]:
        raise InputError(f"X of {name} has dimensions {axes}, but its rows must come first")
    roles = {r: found for r, n in options.roles.items() if (found := find_column(group, n))}
    data = dataset_of(name, group.location, X, y, groups, roles)
    names = _feature_names(group, axes, data.schema.n_features)
    schema = replace(data.schema, feature_names=names, roles={r: options.roles[r] for r in roles})
    if times := roles.get("time"):
        forms = sampled_time_forms(
            lambda runs: (times.read(r.start, r.stop) for r in runs), data.n_rows
        )
        data = replace(data, time_forms=agreed_forms({name: forms}, options.roles["time"])[name])
    return replace(data, schema=schema, label_found=bool(named) or not options.label)


def _open_ours(group: Node, described: Description, name: str, options: ReadOptions) -> ZarrDataset:
    schema = described.schema
    if options.group and not schema.grouped:
        raise InputError(f"{name} has no groups; ingest it with --group")
    label = options.label or "y"
    if label != "y" and Names(schema.feature_names or (), name).match(label):
        raise InputError(f"{label!r} is a feature of {name}; ingest it again with that --label")

    def column(array: str, names: Sequence[Label] = ()) -> StoredColumn:
        coded = as_array(names).dtype == object
        return replace(open_column(group[array]), names=names if coded else ())

    y = column("y", schema.label_names) if schema.labelled else None
    groups = column("groups", schema.group_names) if options.group else None
    wanted = {r: n for r, n in schema.roles.items() if r == "subject" or r in options.roles}
    roles = {role: column(role) for role in wanted}
    data = dataset_of(name, group.location, open_features(group["X"]), y, groups, roles)
    schema = schema if groups else replace(schema, grouped=False, group_names=())
    return replace(
        data,
        schema=replace(schema, roles=wanted),
        notes=described.notes,
        numbers=column("row"),
        label_found=_may_be_its_label(options.label, described.origin),
    )


def _may_be_its_label(asked: str | None, ingested: Origin | None) -> bool:
    known = ingested and ingested.options.label
    if not asked or not known or any(name.lstrip("-").isdecimal() for name in (asked, known)):
        return True
    return key(asked) in ("y", key(known))


def _require_nothing_like_label(group: Node, name: str, options: ReadOptions) -> None:
    """Raise if an array has nearly the label's name: it was meant, whatever other inputs have."""
    folders = [group.opened, *([group.opened["obs"]] if "obs" in group.opened else [])]
    listed = [] if group.location.startswith("http") else [n for f in folders for n in f]
    arrays = sorted(set(listed) - {"X", "obs", "var"})
    if difflib.get_close_matches(key(str(options.label)), map(key, arrays), 1, 0.75):
        raise _no_label(name, options, arrays)


def _no_label(name: str, options: ReadOptions, arrays: Sequence[str]) -> InputError:
    others = f"; it has {listing(arrays)}" if arrays else ""
    return InputError(f"{name} has no array {options.label!r} to be the labels{others}")


def _feature_names(group: Node, axes: list[str | None], n_features: int) -> tuple[str, ...] | None:
    """xarray's coordinate along the features or AnnData's `var_names`, if they are real names."""
    path = "".join(map(str, axes[1:]))
    if "var" in group.opened:
        path = f"var/{group.opened['var'].attrs.get('_index')}"
    column = find_column(group, path)
    if column is None or column.shape != (n_features,):
        return None
    if column.categories is None and column.values.stored.array.dtype.kind not in "OSTU":
        return None
    values = column.read(0, n_features)
    names = tuple(v.decode() if isinstance(v, bytes) else str(v) for v in values.tolist())
    real = names != tuple(map(str, range(n_features))) and len(set(names)) == n_features
    return names if real else None
