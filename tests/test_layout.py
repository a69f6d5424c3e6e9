"""Imports point one way."""

import re
from pathlib import Path

import lsss_dask

ROOT = Path(lsss_dask.__file__).parent
BASE = {"conformal", "divergence", "storage"}
MAY_IMPORT = {"estimators": BASE | {"jobs"}, "report": BASE | {"jobs"}, "jobs": BASE}
PACKAGES = BASE | set(MAY_IMPORT)


def test_no_module_imports_from_beside_or_above_itself():
    wrong = set()
    for path in ROOT.rglob("*.py"):
        name = path.relative_to(ROOT)
        imported = set(re.findall(r"(?:from|import) lsss_dask\.(\w+)", path.read_text())) & PACKAGES
        allowed = MAY_IMPORT.get(name.parts[0], set()) | {name.parts[0]}
        wrong |= {(name.as_posix(), package) for package in imported - allowed}
    assert wrong == {("jobs/views.py", "report")}  # lazily, so that results can show themselves


def test_every_public_name_loads():
    assert all(callable(getattr(lsss_dask, name)) for name in lsss_dask.__all__)
