from importlib.metadata import version

import pytest

from lsss_dask import JobError
from lsss_dask.engine import code
from lsss_dask.engine.cluster import compatibility


def package(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return code.digest_of(folder)


def test_the_digest_follows_the_modules_and_nothing_else(tmp_path):
    files = {"a.py": b"x = 1\n", "sub/b.py": b"y = 2\n"}
    clutter = {"__pycache__/a.pyc": b"1", ".#a.py": b"2", ".ipynb_checkpoints/a.py": b"3"}
    digest = package(tmp_path / "first", files)
    assert package(tmp_path / "same", files | clutter | {"a.py": b"x = 1\r\n"}) == digest
    assert package(tmp_path / "edited", files | {"sub/b.py": b"y = 3\n"}) != digest
    assert package(tmp_path / "moved", {"a.py": b"x = 1\n", "b.py": b"y = 2\n"}) != digest


def test_a_checkpoint_belongs_to_the_code_and_the_model_libraries():
    assert set(code.code_stamp()) == {code.DIGEST, version("scikit-learn"), version("lightgbm")}


def test_other_code_under_the_same_version_is_refused(monkeypatch):
    check = compatibility.code_check()
    check("a worker")
    monkeypatch.setattr(code, "DIGEST", "edited")
    with pytest.raises(ImportError, match="a worker runs different code"):
        check("a worker")
    monkeypatch.delattr(code, "DIGEST")  # as in a release from before there was one
    with pytest.raises(ImportError, match="a worker runs different code"):
        check("a worker")


@pytest.mark.parametrize("library", ["scikit-learn", "lightgbm"])
def test_another_release_of_a_model_library_is_refused(library):
    ours = compatibility.own_versions()
    with pytest.raises(JobError, match=f"a worker has {library} version 0.1"):
        compatibility.require_versions("a worker", ours | {library: "0.1"}, ours)
