"""The three ways to see a result: a figure, a notebook's view and a page."""

from typing import Any

from matplotlib.figure import Figure

from lsss_dask.errors import InputError
from lsss_dask.jobs.selection.result import Selection, Selections
from lsss_dask.report import figures, markup, select_content
from lsss_dask.report.content import Content
from lsss_dask.storage import files
from lsss_dask.storage.replacing import replacing


def figure(result: Any) -> Figure:
    return figures.sheet(_content(result).charts)


def notebook_html(result: Any) -> str:
    return markup.fragment(_content(result))


def write_page(result: Any, to: files.PathLike | None, overwrite: bool) -> str:
    if to is None:
        if result.out is None:
            raise InputError("this result is not stored, so name the report's file")
        to = f"{result.out.removesuffix('.zarr')}.html"
    location = files.locate(to)
    if not location.lower().endswith((".html", ".htm")):
        raise InputError(f"a report is a web page, so the name {to} must end in .html")
    stored = [result.out] if result.out else []
    with replacing(location, stored, overwrite or _is_ours(location), store=False) as draft:
        files.write(draft, markup.page(_content(result)).encode())
    return location


def _is_ours(location: str) -> bool:
    fs, path = files.filesystem(location)
    signature = markup.SIGNATURE.encode()
    return bool(fs.isfile(path) and fs.cat_file(path, start=0, end=len(signature)) == signature)


def _content(result: Any) -> Content:
    if isinstance(result, Selection):
        return select_content.of_one(result)
    if isinstance(result, Selections):
        return select_content.of_several(result.ranking)
    from lsss_dask.report import clip_content  # a selection's report needs none of clipping

    return clip_content.of(result)
