"""Content as HTML that needs no script and no other file. All text passes through `_tag`."""

import html
from collections.abc import Iterable, Sequence
from importlib import resources

from lsss_dask import __version__
from lsss_dask.report.content import Chart, Content, Headline, Section, Table
from lsss_dask.report.figures import inline_svg
from lsss_dask.report.words import visible

#: How every page starts, which tells ours from other files.
SIGNATURE = '<!DOCTYPE html>\n<html lang="en" data-generator="lsss-dask">\n'

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_OPEN_SENTENCES = 6  # more than these, or than these rows, are folded away
_OPEN_ROWS_ON_PAGE, _OPEN_ROWS_IN_NOTEBOOK = 25, 12


def page(content: Content) -> str:
    parts = [
        _tag("p", content.kind, "kind"),
        _tag("h1", content.title),
        *_summary(content, _OPEN_ROWS_ON_PAGE),
        *map(_section, content.sections),
        _tag("footer", f"{content.settings} Made by lsss-dask {__version__}."),
    ]
    return (
        f'{SIGNATURE}<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"{_tag('title', content.title)}\n{_styles('page.css', 'report.css')}\n</head>\n"
        f"<body>\n{_around('main', parts, 'lsss-report')}\n</body>\n</html>\n"
    )


def fragment(content: Content) -> str:
    """For a notebook: every style is scoped, and colours follow the theme."""
    parts = _summary(content, _OPEN_ROWS_IN_NOTEBOOK)
    # The last two classes keep each version of MathJax away from dollar signs in names.
    return _around(
        "div", [_styles("report.css"), *parts], "lsss-report tex2jax_ignore mathjax_ignore"
    )


def _summary(content: Content, open_rows: int) -> list[str]:
    answer, *reasons = content.verdict
    return [
        _tag("p", answer, "answer"),
        _around("div", map(_headline, content.headlines), "headlines"),
        _sentences(reasons),
        _charts(content.charts, content.title),
        _table(content.table, open_rows) if content.table else "",
    ]


def _headline(headline: Headline) -> str:
    label, value, detail = headline
    return _around("div", [_tag("small", label), _tag("strong", value), _tag("small", detail)])


def _sentences(sentences: Sequence[str]) -> str:
    items = [_tag("li", sentence) for sentence in sentences]
    first, rest = items[:_OPEN_SENTENCES], items[_OPEN_SENTENCES:]
    return _around("ul", first) + (_folded(len(rest), _around("ul", rest)) if rest else "")


def _section(section: Section) -> str:
    parts = [_sentences(section.text), _charts(section.charts, section.heading)]
    return _around("section", [_tag("h2", section.heading), *parts])


def _charts(charts: Sequence[Chart], subject: str) -> str:
    def figure(chart: Chart) -> str:
        svg = inline_svg(chart, salt=ascii((subject, chart.title)))
        return _around("figure", [_tag("h3", chart.title), svg, _tag("figcaption", chart.caption)])

    return _around("div", map(figure, charts), "charts")


def _table(table: Table, open_rows: int) -> str:
    head = _around("thead", [_row("th", ["#", *table.header])])
    rows = [_row("td", [str(number), *row]) for number, row in enumerate(table.rows, 1)]

    def grid(rows: Sequence[str]) -> str:
        return _around("div", [_around("table", [head, _around("tbody", rows)])], "wide")

    rest = _folded(len(rows) - open_rows, grid(rows[open_rows:])) if rows[open_rows:] else ""
    heading = [_tag("h2", table.heading), _tag("p", table.caption, "caption")]
    return _around("section", [*heading, grid(rows[:open_rows]), rest])


def _row(cell: str, texts: Sequence[str]) -> str:
    return f"<tr>{''.join(_tag(cell, text) for text in texts)}</tr>"


def _folded(count: int, markup: str) -> str:
    return _around("details", [_tag("summary", f"{count:,} more"), markup])


def _styles(*names: str) -> str:
    folder = resources.files("lsss_dask.report")
    return _around("style", [folder.joinpath(name).read_text("utf-8") for name in names])


def _tag(name: str, text: str, classes: str = "") -> str:
    return _around(name, [html.escape(visible(text))], classes)


def _around(name: str, markup: Iterable[str], classes: str = "") -> str:
    opening = f'{name} class="{classes}"' if classes else name
    return f"<{opening}>" + "\n".join(markup) + f"</{name}>"
