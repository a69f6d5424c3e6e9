"""Writing a report's page to a file."""

from lsss_dask.errors import InputError
from lsss_dask.report import markup
from lsss_dask.report.content import Content
from lsss_dask.store import files
from lsss_dask.store.replacing import replacing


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
        files.write(draft, markup.page(content).encode())
    return location


def _is_ours(location: str) -> bool:
    fs, path = files.filesystem(location)
    signature = markup.SIGNATURE.encode()
    return bool(fs.isfile(path) and fs.cat_file(path, start=0, end=len(signature)) == signature)
