"""Find the rows of a large source data set that help a small target."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, since scikit-learn, Numba and Dask take seconds to import.
_HOMES = {
    "Clipping": "jobs.clip_result",
    "Comparison": "estimators.comparison",
    "DoubleBootstrap": "estimators.baselines",
    "DynamicTrAdaBoost": "estimators.baselines",
    "GatedClassifier": "estimators.gated",
    "InputError": "errors",
    "Job": "jobs.submission",
    "JobError": "errors",
    "LSSSClassifier": "estimators.lsss",
    "Selection": "jobs.selection",
    "Selections": "jobs.selection",
    "TargetKFold": "estimators.domains",
    "TrAdaBoost": "estimators.baselines",
    "TrBagg": "estimators.baselines",
    "cancel": "jobs.submission",
    "clip": "jobs.clip",
    "compare": "estimators.protocol",
    "gate": "jobs.gate",
    "ingest": "jobs.ingest",
    "open_result": "jobs.results",
    "p_value": "jobs.p_value",
    "recut": "jobs.recut",
    "renyi_divergence": "divergence.renyi",
    "select": "jobs.select",
    "status": "jobs.submission",
    "submit": "jobs.submission",
}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
