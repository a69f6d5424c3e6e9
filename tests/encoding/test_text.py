import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

import lsss_dask
from lsss_dask.data.options import ReadOptions
from lsss_dask.encoding.learning.text import _ridge, _topics
from lsss_dask.encoding.memory import encode
from lsss_dask.encoding.supervision import Supervision
from lsss_dask.encoding.text.hashing import N_BUCKETS, folded, term_matrix, value_hashes
from lsss_dask.readers.inputs import fit_inputs

EFFECTS = np.random.default_rng(0).normal(0, 2, 20_000)


def notes(n, seed, spell=" w{}".format):
    """Two of each note's ten words give its label."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    words = np.c_[
        rng.integers(400, size=(n, 8)), 400 + rng.integers(30, size=(n, 2)) + 20 * y[:, None]
    ]
    text = ["the note" + "".join(map(spell, rng.permutation(row))) for row in words]
    return pd.DataFrame({"note": text, "a": rng.normal(size=n), "y": y})


def purchases(n, seed, levels=500, name="shop_id", spell="S{}".format):
    rng = np.random.default_rng(seed)
    codes = rng.integers(levels, size=n)
    y = (EFFECTS[codes] + rng.logistic(size=n) > 0) * 1
    return pd.DataFrame({name: list(map(spell, codes)), "a": rng.normal(size=n), "y": y})


def opened(*tables, supervision=None, **options):
    named = [(f"table {number}", each) for number, each in enumerate(tables)]
    how = {"supervision": supervision or Supervision.of(True), "find_subject": True}
    return fit_inputs(named, ReadOptions(label="y", **options), **how)


def scores(encoder, X):
    return X[:, encoder.schema.learnt[0]]


def auc_on(encoder, rows):
    auc = roc_auc_score(rows.y, scores(encoder, encode(encoder, rows)))
    return max(auc, 1 - auc)


def terms_of(*texts):
    every = np.arange(N_BUCKETS, dtype=np.int32), np.ones(N_BUCKETS)
    return [set(row.indices) for row in term_matrix(folded(pa.array(texts)), *every)]


def test_terms_are_words_pairs_runs_of_letters_and_the_whole():
    # "late" and "bag" with their edges: 4 + 3 runs of three letters, and 3 + 2 of four.
    plain, shouted, han, blank = terms_of("late bag", " LATE,\tBAG.", "行李", "...")
    assert len(plain) == 2 + 2 + 7 + 5 + 1
    assert plain == shouted
    assert (len(han), len(blank)) == (2 + 2 + 1, 0)
    assert terms_of("caf\u00e9") == terms_of("CAFE\u0301")


def test_the_hashes_of_stored_models_never_change():
    assert sorted(terms_of("Zoë!")[0]) == [
        196310,
        726481,
        966054,
        1098958,
        1360718,
        1388089,
        1713663,
        1779026,
        1823336,
        2088988,
    ]
    assert value_hashes(pa.array(["7", "007", "7.0"])).tolist() == [8361686717687479644] * 3


def test_the_ridge_and_the_topics_match_their_oracles():
    rng = np.random.default_rng(0)
    X = sp.random(300, 40, 0.1, "csr", np.float32, rng) @ sp.diags(np.r_[9, 6, np.ones(38)] / 3)
    Y, fold = rng.normal(size=(300, 2)), np.arange(300) % 5
    weights, _ = _ridge(X, Y, fold)
    exact = Ridge(1, fit_intercept=False).fit(X[fold != 3].toarray(), Y[fold != 3])
    np.testing.assert_allclose(weights[3], exact.coef_.T, atol=0.05)
    axes = np.linalg.svd(X.toarray() - X.toarray().mean(0))[2][:2]
    np.testing.assert_allclose(abs(axes @ _topics(X, 2)), np.eye(2), atol=0.01)


@pytest.mark.parametrize(
    "spell",
    [lambda w: chr(0x4E00 + w), lambda w: f" сло{chr(0x430 + w // 21)}{chr(0x430 + w % 21)}"],
)
def test_text_in_other_scripts(spell):
    encoder, _ = opened(notes(50, 0, spell), notes(1500, 1, spell))
    assert auc_on(encoder, notes(300, 2, spell)) > 0.85


def test_a_sources_scores_are_no_better_than_those_of_new_rows():
    source = notes(1500, 1)
    encoder, (_, data) = opened(notes(50, 0), source)
    own = roc_auc_score(source.y, scores(encoder, data.load().X))
    assert max(own, 1 - own) == pytest.approx(auc_on(encoder, notes(1500, 2)), abs=0.006)
    assert auc_on(encoder, source) > 0.999 > max(own, 1 - own)  # as they would be without folds


@pytest.mark.parametrize("layout", ["apart", "group", "copies", "subjects", "no target"])
def test_the_targets_features_do_not_depend_on_its_labels(layout):
    def target_features(flip):
        target, source = notes(100, 0), notes(1000, 1)
        target["y"] = target.y ^ flip
        if layout in ("apart", "copies"):
            source = pd.concat([source, target.round(6)]) if layout == "copies" else source
            return opened(target, source)[1][0].load().X
        if layout == "subjects":
            target, source = (
                target.assign(who=np.arange(100)),
                source.assign(who=100 + np.arange(1000)),
            )
            again = target.assign(a=0.0, note=target.note + " again")
            source = pd.concat([again, source])
            return opened(target, source, subject="who")[1][0].load().X
        both = pd.concat(
            [target.assign(site="Our Ward"), source.assign(site=np.repeat([*"ab"], 500))]
        )
        supervision = Supervision.of(False, "our_ward" if layout == "group" else None)
        return opened(both, supervision=supervision, group="site")[1][0].load().X[:100]

    before, after = target_features(0), target_features(1)
    assert any(np.allclose(before[:, -2], sign * after[:, -2], atol=0.01) for sign in (1, -1))


@pytest.mark.parametrize(
    ("levels", "name", "spell"),
    [(500, "shop_id", "S{}".format), (500, "shop_id", int), (20_000, "shop", "x{:05}".format)],
)
def test_a_code_that_the_source_knows_is_a_feature(levels, name, spell):
    target, source, new = (
        purchases(n, seed, levels, name, spell) for seed, n in enumerate([400, 10 * levels, 1000])
    )
    encoder, (data, _) = opened(target, source)
    assert auc_on(encoder, new) > 0.77
    assert any(name in note and "--subject" in note for note in data.notes)


def test_a_person_is_the_subject_unless_the_user_says_otherwise():
    target, source = purchases(400, 0, name="patient_id"), purchases(5000, 1, name="patient_id")
    encoder, (data, _) = opened(target, source)
    assert encoder.names == ("a",)
    assert any("--text" in note for note in data.notes)
    assert opened(target, source, text=("patient_id",))[0].schema.learnt


def test_subjects_that_each_site_numbers_from_one_are_no_code():
    target = purchases(400, 0, levels=100, spell=lambda code: (code * 37) % 100)
    encoder, (data, _) = opened(target, purchases(5000, 1, spell=int))
    assert encoder.names == ("a",)
    assert data.schema.roles == {"subject": "shop_id"}


def test_a_code_that_only_the_source_has_is_not_learnt():
    target = purchases(400, 0, name="shop", spell="T{}".format)
    assert not opened(target, purchases(5000, 1, name="shop"))[0].schema.learnt


def test_identifiers_stay_out_even_where_they_follow_the_label():
    rows = notes(1200, 0).drop(columns="note").sort_values("y")
    rows["ticket"] = [f"T-{number:05}" for number in range(1200)]
    rows["token"] = [
        str(uuid.UUID(int=number * 0x9E3779B97F4A7C15**2 % 2**128)) for number in range(1200)
    ]
    rows["email"] = [f"user{number}@example.org" for number in range(1200)]
    assert opened(rows[::6], rows.drop(rows.index[::6]))[0].names == ("a",)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    out, source = tmp_path_factory.mktemp("text") / "model.zarr", notes(1500, 1)
    source["note"] += np.where(np.arange(1500) % 2, " refund sorry thanks", " xylophonist")
    lsss_dask.fit(notes(200, 0), source, label="y", out=out)
    return lsss_dask.open_result(out)


def test_a_row_is_predicted_alike_alone_and_in_any_container(stored, tmp_path):
    new = notes(60, 2)
    new.loc[:4, "note"] = [None, "NA", "?!", "404", "é" * 5000]
    new.to_csv(tmp_path / "new.csv", index=False)
    together = stored.predict_proba(new)
    alone = np.vstack([stored.predict_proba(row) for row in new.to_dict("records")])
    for other in (alone, stored.predict_proba(tmp_path / "new.csv")):
        np.testing.assert_allclose(other, together, atol=1e-6)
    assert roc_auc_score(new.y[5:], together[5:, 1]) > 0.85


def test_findings_name_the_users_column_and_no_word_is_stored(stored):
    assert dict(stored.importances)["note"] > 0.7
    assert "'note' is worded differently" in stored.verdict
    assert "topic" not in stored.verdict
    assert not stored.leaks
    assert "xylophonist" not in repr(stored.predictor.encoder)


def test_clipping_finds_the_site_whose_labels_contradict_its_text(tmp_path):
    sites = {name: notes(400, seed).drop(columns="a") for seed, name in enumerate("abcde")}
    sites["c"]["y"] ^= 1
    lsss_dask.clip(sites, label="y", out=tmp_path / "out")
    result = lsss_dask.open_result(tmp_path / "out")
    assert result.source_removed[2] > max(200, 0.9 * result.n_removed)
    assert lsss_dask.gate(result, notes(50, 9)[["note"]]).n_rows == 50
