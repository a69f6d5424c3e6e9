import io
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from lsss_dask import Selections
from lsss_dask.report import words

AWKWARD = [
    "<script>alert(1)</script>",
    r"$\oops{$ & co",
    "東京の観測所" * 9,
    "a\0\u202eb",
    "_" * 300,
]


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(markup)
        self.text = "\n".join(self.texts)
        self.charts = [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", markup)]

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.fixture
def page_of(tmp_path):
    def page_of(result):
        markup = Path(result.report(tmp_path / "page.html")).read_text("utf-8")
        assert len(markup) < 300_000
        return Page(markup)

    return page_of


def axes_of(figure, title):
    [panel] = [panel for panel in figure.subfigs if panel.get_suptitle().startswith(title)]
    return panel.axes[0]


def unreadable(name):
    raise AssertionError(f"a view read the rows' {name}")


@pytest.mark.parametrize(("kind", "n_charts"), [("selection", 4), ("clipping", 12)])
def test_a_page_has_the_verdict_and_needs_no_rows_and_no_network(kind, n_charts, request, page_of):
    result = request.getfixturevalue(kind)
    rows = "input_arrays" if kind == "selection" else "columns"
    page = page_of(replace(result, datasets=None, **{rows: unreadable}))
    assert set(result.verdict.splitlines()) <= set(page.texts)
    assert len(page.charts) == n_charts
    assert not page.tags & {"script", "link", "iframe", "img"}
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))
    for name, value in page.attributes:
        if name.endswith(("href", "src")):
            assert value.startswith("data:") or value.removeprefix("#") in ids


def test_the_charts_of_a_selection_agree_with_its_rows(selections):
    result = selections["alike"]
    assert 0 < result.n_selected < result.n_source
    figure = result.plot()

    target, kept, rows = (step.get_data().values for step in axes_of(figure, "How well").patches)
    edges = np.r_[np.arange(20) / 20 - 5e-4, 2]  # scores are first rounded to a grid
    assert target * 60 == pytest.approx(np.histogram(result.target_scores, edges)[0])
    assert rows * 300 == pytest.approx(np.histogram(result.scores, edges)[0])
    assert kept * 300 == pytest.approx(np.histogram(result.scores[result.mask], edges)[0])

    lines = {line.get_label(): line for line in axes_of(figure, "How many").lines}
    assert lines["kept"].get_xdata()[0] == result.mask.sum()
    sizes, values = lines["last row"].get_data()
    by_row = np.repeat(values[1:], np.diff(sizes))
    assert by_row == pytest.approx(np.sort(result.row_p_values)[::-1])

    bars = axes_of(figure, "What is kept").containers
    assert [each.datavalues.sum() for each in bars] == [300, result.mask.sum()]


def test_the_charts_of_a_clipping_agree_with_its_rows(clipping):
    figure = clipping.plot()
    marked = {c.get_label(): len(c.get_offsets()) for c in axes_of(figure, "Where").collections}
    north, south, _ = ((~mask).sum() for mask in clipping.masks)
    kept = clipping.mask.sum()
    assert marked == {"kept": kept, "from north": north, "from south": south}

    before, after = (axes_of(figure, f"Differences {when}") for when in ("before", "after"))
    assert before.images[0].get_clim() == after.images[0].get_clim()
    order = [clipping.names.index(tick.get_text().split()[0]) for tick in after.get_yticklabels()]
    shown = after.images[0].get_array().filled(0)
    assert shown == pytest.approx(clipping.pairs_after[np.ix_(order, order)])


def test_sources_are_ranked_and_each_of_a_few_has_a_section(selections, page_of):
    texts = page_of(selections).texts
    assert texts.index("Source 1: alike") < texts.index("Source 2: flipped")
    assert "Does it help?" not in texts  # this rule validates nothing


def test_names_stay_text_among_fifty_sources_of_a_thousand_classes(selection, page_of):
    crowded = replace(
        selection,
        classes=(*AWKWARD, *range(995)),
        class_rows=(*selection.class_rows, *[20] * 998),
        class_kept=(*selection.class_kept, *[1] * 998),
        log_p_value=-1e6,
        notes=(AWKWARD[0],),
    )
    names = [*AWKWARD, *(f"site {n}" for n in range(45))]
    result = Selections(tuple(replace(crowded, name=name) for name in names))
    page = page_of(result)
    assert "script" not in page.tags
    assert {AWKWARD[0], AWKWARD[2], r"a\x00\u202eb", "site 44", "3.3e-434295"} <= set(page.texts)
    assert any(AWKWARD[1] in chart.itertext() for chart in page.charts)
    assert "12 largest of 1,000 classes" in page.text
    assert AWKWARD[1] in ElementTree.fromstring(result.plot()._repr_svg_()).itertext()


def test_dollars_in_a_clippings_names_are_not_mathematics(clipping):
    names = {"names": ("$^$", "_south", "$x$"), "classes": ("$_$", "b")}
    figure = replace(clipping, faults=(), **names).plot()
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert {"from $^$", "$x$", "$_$"} <= set(Page(figure._repr_svg_()).texts)


def test_nothing_kept(selection, page_of):
    nothing = replace(
        selection,
        n_selected=0,
        class_weights=(0, 0),
        subset_p_value=None,
        class_kept=(0, 0),
        kept_counts=0 * selection.kept_counts,
        auto=replace(selection.auto, estimates=None),
    )
    page = page_of(Selections((nothing,)))
    assert "Train on the target alone" in page.text
    assert "0.0% of 400" in page.texts
    assert len(page.charts) == 3


def test_nothing_removed_and_no_class_shared(clipping, page_of):
    pairs = np.where(np.eye(3), 0, np.nan)
    nothing = replace(
        clipping,
        class_removed=0 * clipping.class_removed,
        pairs_before=pairs,
        pairs_after=pairs,
        curve_removed=np.zeros(1, int),
        curve_divergence=np.zeros(1),
        overview=replace(clipping.overview, removed=clipping.overview.removed & False),
    )
    page = page_of(nothing)
    assert "Train on all 1,800 rows" in page.text
    assert "A blank pair shares no class" in page.text
    assert "nan" not in page.texts


def test_a_notebook_view_follows_the_theme_and_leaves_the_notebook_alone(selection):
    markup = selection._repr_html_()
    [sheet] = re.findall("<style.*?>(.*?)</style>", markup, re.DOTALL)
    selectors = re.findall(r"([^{}]+)\{", re.sub(r"/\*.*?\*/", "", sheet))
    assert all(each.strip().startswith(".lsss-report") for each in ",".join(selectors).split(","))
    assert set(re.findall(r"<text[^>]*fill: ([^;\"]+)", markup)) == {"currentColor"}


def test_views_neither_change_matplotlibs_settings_nor_break_under_them(selection):
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path", "font.size": 30}):
        assert "gain in AUC" in Page(selection._repr_html_()).texts
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["/data/white.csv"], ["white.csv"]),
        (["/data/a1/x.csv", "/data/a2/x.csv"], ["a1/x.csv", "a2/x.csv"]),
        (["s3://bucket/a.zarr/", "s3://bucket/b.zarr"], ["a.zarr/", "b.zarr"]),
        (["N/A", "N/B"], ["N/A", "N/B"]),
    ],
)
def test_only_a_shared_folder_is_left_out_of_names(names, expected):
    assert words.without_folder(names) == expected


def test_numbers_are_short_but_not_misleading():
    counts = [words.compact(n) for n in (99_999, 123_456, 999_999, 4 * 10**12)]
    assert counts == ["99,999", "123k", "1M", "4T"]
    shares = [words.share(part, 10**6) for part in (0, 1, 999_999, 10**6)]
    assert shares == ["0.0%", "under 0.1%", "over 99.9%", "100.0%"]
