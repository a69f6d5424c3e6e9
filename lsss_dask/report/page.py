"""Content as HTML that needs no script and no other file."""

from functools import cache
from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from lsss_dask import __version__
from lsss_dask.errors import InputError
from lsss_dask.report.content import Chart, Content
from lsss_dask.report.figures import inline_svg
from lsss_dask.report.verdict import Command
from lsss_dask.report.words import visible
from lsss_dask.store import files
from lsss_dask.store.replacing import replacing

# How every page starts, which tells ours from other files.
_SIGNATURE = '<!DOCTYPE html>\n<html lang="en" data-generator="lsss-dask">'


def render(content: Content, *, whole: bool) -> str:
    """A whole page, or the part for a notebook, whose styles are scoped and follow the theme."""
    numbers = count()

    def svg(chart: Chart) -> Markup:
        return Markup(inline_svg(chart, salt=ascii((content.title, next(numbers)))))

    rows = content.table.rows if content.table else ()
    page = _template().render(
        content=content,
        verdict=content.verdict,
        numbered_rows=[(number, *row) for number, row in enumerate(rows, 1)],
        whole=whole,
        svg=svg,
        signature=_SIGNATURE,
        version=__version__,
    )
    return page.lstrip()


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("lsss_dask.report", ""),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else visible(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.tests["command"] = lambda step: isinstance(step, Command)
    return environment.get_template("report.html")


def write_page(
    content: Content, out: str | None, to: files.PathLike | None, overwrite: bool
) -> str:
    if to is None:
        if out is None:
            raise InputError("this result is not stored, so name the report's file")
        to = f"{out.removesuffix('.zarr')}.html"
    location = files.locate(to)
    if not location.lower().endswith((".html", ".htm")):
        raise InputError(f"a report is a web page, so the name {to} must end in .html")
    stored = [out] if out else []
    with replacing(location, stored, overwrite or _is_ours(location), store=False) as draft:
        files.write(draft, render(content, whole=True).encode())
    return location


def _is_ours(location: str) -> bool:
    fs, path = files.filesystem(location)
    signature = _SIGNATURE.encode()
    return bool(fs.isfile(path) and fs.cat_file(path, start=0, end=len(signature)) == signature)
