"""A job's inputs are read together, through one encoder that is fitted here or was earlier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.matching import Matching, left_out_notes, match_columns
from lsss_dask.data.schema import Schema
from lsss_dask.encoding.columns import Category
from lsss_dask.encoding.dates.columns import Date
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.encoding.fitting import Contents, fit_encoder
from lsss_dask.encoding.offsets import OFFSET_ROWS, offsets_of
from lsss_dask.encoding.text.columns import Code, Text
from lsss_dask.names import listing
from lsss_dask.readers.alignment import encoded_matrix, with_shared_schema
from lsss_dask.readers.reading import Reading

if TYPE_CHECKING:
    from lsss_dask.readers.loading.table import OpenTable


def read_together(
    opened: Sequence["Dataset | OpenTable"], how: Reading, like: Encoder | Schema | None
) -> tuple[Encoder, list[Dataset]]:
    """The encoder, and a data set with its features for each input."""
    earlier = Encoder.of(like.without_derived(), how.missing) if isinstance(like, Schema) else like
    matrices = {i: each for i, each in enumerate(opened) if isinstance(each, Dataset)}
    framed = how.frames_like
    how = replace(how, frames=how.frames and bool(framed.frame if framed else 0 not in matrices))
    tables = None
    if len(matrices) < len(opened):
        from lsss_dask.readers.loading.job import JobTables  # which loads Arrow

        tables = JobTables.judged(opened, earlier, how)
        opened = [tables.tables.get(i, each) for i, each in enumerate(opened)]
    named = [(each.name, each.schema) for each in opened]
    matching = match_columns(named, earlier.wanted if earlier else None, how.complete)
    contents, notes = _in_matrices(matrices, matching), list[str]()
    if tables:
        tables, contents = tables.surveyed(matching, contents, earlier)
    if earlier:
        encoder = earlier.named(matching.names or ()) if tables else earlier
    else:
        encoder, notes = fit_encoder(matching, contents, named, how.missing)
        encoder = tables.completed(encoder, contents) if tables else encoder
        if how.centre and 0 in matrices:
            first = encoded_matrix(matrices[0], encoder, matching.by_name(0))
            encoder = replace(encoder, offsets=_offsets(first, how))
        elif how.centre and tables:
            encoder = replace(encoder, offsets=tables.offsets(encoder))

    open_width = not earlier and all(schema.open_width for _, schema in named)
    shared = replace(encoder.schema, open_width=open_width)
    framed = tables.frame_schema(encoder) if tables and how.frames and not framed else framed
    if how.frames and framed:
        shared = replace(shared, frame=framed.frame, numbered_frame=framed.numbered_frame)
    datasets = {i: encoded_matrix(d, encoder, matching.by_name(i)) for i, d in matrices.items()}
    datasets |= tables.datasets(encoder, shared) if tables else {}
    found, respelt = with_shared_schema([datasets[i] for i in range(len(opened))], shared)
    if shared.frame:
        from lsss_dask.data.user_frames import with_frames

        own = [tables.frame_columns(i) if tables else ((), {}) for i in range(len(found))]
        found = [with_frames(d, *each, how.complete) for d, each in zip(found, own, strict=True)]
    told = (*found[0].notes, *_notes(encoder, matching), *notes, *respelt)
    return encoder, [replace(found[0], notes=tuple(dict.fromkeys(told))), *found[1:]]


def _in_matrices(matrices: Mapping[int, Dataset], matching: Matching) -> dict[str, Contents]:
    found = dict.fromkeys(matching.names or (), Contents())
    for number, data in matrices.items():
        schema, names = data.schema, data.schema.feature_names
        for name, place in matching.by_name(number).items():
            words = schema.categories.get(place)
            verbatim = bool(words and names and names[place] in schema.verbatim)
            own = Contents("text", (words,), verbatim) if words else Contents("numbers")
            found[name] += Contents() if words == () else own
    return found


def _offsets(data: Dataset, how: Reading) -> dict[int, float]:
    if data.schema.sparse or (data.row_bytes <= 4 * data.schema.n_features and data.checked):
        return {}
    block = Block(data.part(0, stop := min(data.n_rows, OFFSET_ROWS)), 0, stop)
    if data.location is None or data.n_rows == stop:
        return _offsets_in(block)
    from lsss_dask.readers.loading.workers import Workers

    return next(Workers(how.client).map(_offsets_in, [block], data.location))


def _offsets_in(block: Block) -> dict[int, float]:
    return offsets_of(block.load().X)


def _notes(encoder: Encoder, matching: Matching) -> list[str]:
    def names_of(*kinds: type) -> list[str]:
        return list(dict.fromkeys(c.name for c in encoder.columns if isinstance(c, kinds)))

    kinds = {"categories": names_of(Category), "dates": names_of(Date), "text": names_of(Text)}
    read = [f"Read as {kind}: {listing(names)}." for kind, names in kinds.items() if names]
    if codes := names_of(Code):
        read.append(
            f"Read as codes, whose values new rows are taken to share: {listing(codes)}. If new "
            "rows will have other values, as new patients do, give that column to --subject."
        )
    return [*left_out_notes(encoder.left_out), *matching.notes, *read]
