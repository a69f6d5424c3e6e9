"""The settings that a copy of a user's model is given, for a whole job and for one fit."""

from collections.abc import Mapping, Sequence
from typing import Any

from lsss_dask.arrays import Floats, Label
from lsss_dask.labels import canonical
from lsss_dask.models.parts import library_of, parts_of, settings_of, unfitted_copy

#: For each library: a setting, its value, and the names by which a user may have chosen otherwise.
_QUIET: dict[str, list[tuple[str, Any, str]]] = {
    "lightgbm": [("verbose", -1, "verbose verbosity")],
    "catboost": [
        ("verbose", False, "verbose silent logging_level verbose_eval"),
        ("allow_writing_files", False, "allow_writing_files train_dir save_snapshot"),
    ],
}
_THREADS = {"xgboost": "n_jobs", "catboost": "thread_count"}
_LIGHTGBM_THREADS = ("n_jobs", "num_threads", "num_thread", "nthread", "nthreads")
_FARTHEST_MEAN = 1000  # standard deviations from zero
_KEYED_BY_CLASS = ("class_weight", "class_weights", "sampling_strategy")


def prepared(model: Any, seed: int, one_thread: bool = True) -> Any:
    """Return a repeatable, quiet copy that leaves no files and gives one margin for each class."""
    model = unfitted_copy(model)
    for part in parts_of(model):
        own = settings_of(part)
        changes = {
            name: value
            for name, value, spellings in _QUIET.get(library_of(part), [])
            if all(own.get(spelling) is None for spelling in spellings.split())
        }
        if own.get("random_state", 0) is None:
            changes["random_state"] = seed
        if getattr(own.get("cv"), "random_state", 0) is None:
            own["cv"].random_state = seed
        if "decision_function_shape" in own:
            changes["decision_function_shape"] = "ovr"
        part.set_params(**changes, **(_one_thread(part, own) if one_thread else {}))
    return model


def _one_thread(part: Any, own: Mapping[str, Any]) -> dict[str, int]:
    """Return the setting that keeps a part to one core, since tasks already fill them all.

    Boosters take every core unless told a number, and LightGBM has one number for the process.
    """
    if library_of(part) == "lightgbm":
        return {name: 1 for name in _LIGHTGBM_THREADS if name in own}
    name = _THREADS.get(library_of(part), "n_jobs")
    threads = own.get(name) or (-1 if library_of(part) in _THREADS else 1)
    return {name: 1} if threads < 0 else {}


def is_far_from_zero(y: Floats) -> bool:
    return bool(abs(y.mean()) > _FARTHEST_MEAN * y.std())


def centring_labels(model: Any, y: Floats) -> Any:
    """Return the regressor, set to subtract the labels' mean if float32 would lose their spread."""
    if not is_far_from_zero(y):
        return model
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.preprocessing import StandardScaler

    centring = StandardScaler(with_std=False)
    return TransformedTargetRegressor(model, transformer=centring, check_inverse=False)


def suit_classes(model: Any, label_of: Mapping[Label, Any], fewest_rows: int) -> None:
    """Rekey the model's per-class settings to this fit's labels, and cap SMOTE's neighbours."""
    for part in parts_of(model):
        own = settings_of(part)
        changes: dict[str, Any] = {
            name: {label_of[c]: v for k, v in own[name].items() if (c := canonical(k)) in label_of}
            for name in _KEYED_BY_CLASS
            if isinstance(own.get(name), dict)
        }
        if hasattr(part, "fit_resample") and isinstance(own.get("k_neighbors"), int):
            changes["k_neighbors"] = max(min(own["k_neighbors"], fewest_rows - 1), 1)
        if changes:
            part.set_params(**changes)


def declare_categories(model: Any, columns: Sequence[Any], categorical: Sequence[Any]) -> None:
    """Tell XGBoost and CatBoost of the categorical columns; the dtype alone is not enough."""
    for part in parts_of(model) if categorical else ():
        if library_of(part) == "xgboost":
            part.set_params(enable_categorical=True)
        elif library_of(part) == "catboost":
            own = settings_of(part)
            named, text = (
                {each if isinstance(each, str) else columns[each] for each in own.get(name) or ()}
                for name in ("cat_features", "text_features")
            )
            wanted = (named | set(categorical)) - text
            # A tuple, as a search could not clone it with a list.
            part.set_params(cat_features=tuple(i for i, c in enumerate(columns) if c in wanted))
