"""A job's inputs are read together, through one encoder that is fitted here or was earlier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.matching import Matching, left_out_notes, match_columns
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.encoding.columns import Category
from lsss_dask.encoding.dates.columns import Date
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.encoding.fitting import Contents, fit_encoder
from lsss_dask.encoding.offsets import offsets_of
from lsss_dask.encoding.text.columns import Code, Text
from lsss_dask.names import key, listing
from lsss_dask.readers.alignment import encoded_matrix, with_shared_schema
from lsss_dask.readers.reading import Reading

if TYPE_CHECKING:
    from lsss_dask.readers.loading.table import OpenTable

_FIRST_ROWS = 4096  # from which offsets and the types of frames are taken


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
    matching = match_columns(named, earlier.wanted if earlier else None, how.complete, how.optional)
    contents, notes = _in_matrices(matrices, matching), list[str]()
    if tables:
        tables, contents = tables.surveyed(matching, contents, earlier)
    if earlier:
        encoder = earlier.named(matching.names or ()) if tables else earlier
    else:
        encoder, notes = fit_encoder(matching, contents, named, how.missing)
        encoder = tables.completed(encoder, contents) if tables else encoder

    def dataset(number: int, encoder: Encoder, framed: Schema | None) -> Dataset:
        if tables and number not in matrices:
            return tables.dataset(number, encoder, framed)
        return encoded_matrix(matrices[number], encoder, matching.by_name(number))

    first = dataset(0, encoder, framed)
    if how.centre and not earlier and (offsets := _offsets(first, encoder, how)):
        encoder = replace(encoder, offsets=offsets)
        first = dataset(0, encoder, framed)
    open_width = not earlier and all(schema.open_width for _, schema in named)
    shared = replace(encoder.schema, open_width=open_width)
    if how.every_row:  # new data need not have the columns that its model left out
        had = {key(name) for _, s in named for name in (*s.left_out, *(s.feature_names or ()))}
        shared = replace(
            shared, left_out={n: v for n, v in shared.left_out.items() if key(n) in had}
        )
    own = [tables.frame_columns(i) if tables else ((), {}) for i in range(len(opened))]
    if how.frames:
        from lsss_dask.data.user_frames import frame_schema, with_frames

        framed = framed or frame_schema(_first_rows(first, how).frame, own[0][0])
        shared = replace(shared, frame=framed.frame, numbered_frame=framed.numbered_frame)
    others = [dataset(i, encoder, shared) for i in range(1, len(opened))]
    found, respelt = with_shared_schema([first, *others], shared)
    if how.frames:
        found = [with_frames(d, *each, how.complete) for d, each in zip(found, own, strict=True)]
    if not earlier and (how.every_word or (how.supervision and matrices)):
        notes += _lost_in_a_store(encoder)
    all_notes = (*found[0].notes, *_notes(encoder, matching), *notes, *respelt)
    return encoder, [replace(found[0], notes=tuple(dict.fromkeys(all_notes))), *found[1:]]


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


def _offsets(data: Dataset, encoder: Encoder, how: Reading) -> dict[int, float]:
    single = data.checked and data.row_bytes <= 4 * encoder.width
    return {} if encoder.sparse or single else offsets_of(_first_rows(data, how).X)


def _first_rows(data: Dataset, how: Reading) -> Rows:
    """Load the first rows, on a worker if they are part of a larger file or store."""
    block = Block(data.part(0, stop := min(data.n_rows, _FIRST_ROWS)), 0, stop)
    if data.location is None or data.n_rows == stop:
        return block.load()
    from lsss_dask.readers.loading.workers import Workers

    return next(Workers.of(how).map(Block.load, [block], data.location))


def _lost_in_a_store(encoder: Encoder) -> list[str]:
    if not encoder.left_out:
        return []
    from lsss_dask.encoding.kinds import is_identifier_name  # which loads Arrow

    reasons = ("dates", "free text", "identifiers")
    lost = [
        n for n, why in encoder.left_out.items() if why in reasons and not is_identifier_name(n)
    ]
    note = (
        f"A Zarr store or a matrix holds no dates or free text, so a job with one learns nothing "
        f"from {listing(lost)}. If they matter, give that job the tables themselves."
    )
    return [note] * bool(lost)


def _notes(encoder: Encoder, matching: Matching) -> list[str]:
    def names_of(*kinds: type) -> list[str]:
        return list(dict.fromkeys(c.name for c in encoder.columns if isinstance(c, kinds)))

    categories = [name for name in names_of(Category) if name not in names_of(Code, Text)]
    kinds = {"categories": categories, "dates": names_of(Date), "text": names_of(Text)}
    read = [f"Read as {kind}: {listing(names)}." for kind, names in kinds.items() if names]
    if codes := names_of(Code):
        read.append(
            f"Read as codes, whose values new rows are taken to share: {listing(codes)}. If new "
            "rows will have other values, as new patients do, give that column to --subject."
        )
    return [*left_out_notes(encoder.left_out), *matching.notes, *read]
