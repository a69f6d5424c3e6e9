"""Which columns are dates, text or codes, judged on the target and its sources together."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import pyarrow.compute as pc

from lsss_dask.encoding.columns import Category
from lsss_dask.encoding.encoder import AnyColumn, Encoder
from lsss_dask.encoding.kinds import PERSON, Sample, is_identifier_name
from lsss_dask.encoding.learning.dates import dates_in, fit_dates
from lsss_dask.encoding.learning.pool import Pool, share_matching
from lsss_dask.encoding.learning.text import N_TOPICS, Fitted, fit_code, fit_text
from lsss_dask.encoding.strings import spelt_numbers
from lsss_dask.encoding.supervision import Supervision

#: Gives these columns of each table, in about so many rows of all the sources.
Sampler: TypeAlias = Callable[[Sequence[str], int], Sequence[Sample]]

_SAMPLE_ROWS, _ROWS_FOR_CODES = 100_000, 2_000_000
_ROWS_A_LEVEL = 30  # with fewer in the sample, a code is learnt from more rows
_MOST_PLAIN_LEVELS = 40  # a column with no more is only a category
_MOST_COMPARED = 4  # other columns by which copies of the target's rows are known
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|key|code|zip|zipcode|postcode|sku)\W*$)|[a-z]I[dD]$")
_USELESS_DATES = "dates that say nothing of the label"
_SERIAL = r"^[^\s]*\d.*\d[^\s]*$|^[^\pL]*$"  # one token with digits, or no letter at all
_PHRASE = r"\pL{2}.*\s|\s.*\pL{2}|[^[:ascii:]]{2}"
_PROSE = r"(\S+\s+){3}\S|[\p{Han}\p{Hiragana}\p{Thai}].{8}"


def with_learnt_columns(
    encoder: Encoder, kinds: Mapping[str, str], sample: Sampler, supervision: Supervision
) -> Encoder:
    """The encoder with features from dates, text and codes. `kinds` has each column's, in order."""
    categories = {each.name: each for each in encoder.columns if isinstance(each, Category)}
    names = [name for name, kind in kinds.items() if _is_candidate(name, kind, categories)]
    if not names:
        return encoder
    plain = [name for name in kinds if name not in names and kinds[name] in ("numbers", "text")]
    compared = plain[:_MOST_COMPARED]
    samples = sample([*names, *compared], _SAMPLE_ROWS)
    names = [name for name in names if name in samples[0].columns]
    pool = Pool(samples, kinds, compared, supervision)

    dates = [read for name in names if (read := dates_in(name, pool))]
    dated = {each.name for each in dates}
    written = [n for n in names if n not in dated and kinds[n] not in ("dates", "the time")]
    # A copy of a row may have been given another serial number.
    serial = [n for n in written if kinds[n] == "identifiers" and not _has_words(n, pool.text(n))]
    pool = replace(pool, compared=[*compared, *(n for n in written if n not in serial)])

    more: list[AnyColumn] = [*fit_dates(dates, pool, are_needed=not (encoder.width or written))]
    replaced = {name for name in dated if name in categories and not categories[name].verbatim}
    for name in written:
        is_needed = not (encoder.width or more) and name == written[-1]
        if found := _text_or_code(name, pool, is_needed, partial(sample, [name, *compared])):
            more.append(found.column)
            if name in categories and _hardly_repeats(pool.text(name)):
                replaced.add(name)
    left_out = {**encoder.left_out, **{n: _USELESS_DATES for n in dated if kinds[n] != "the time"}}
    columns = [*(each for each in encoder.columns if each.name not in replaced), *more]
    return replace(encoder, left_out=left_out).with_columns(columns, list(kinds))


def _is_candidate(name: str, kind: str, categories: Mapping[str, Category]) -> bool:
    if kind in ("numbers", "identifiers") and PERSON.search(name):
        return False  # what the sources say of a person does not hold for a new one
    if kind == "numbers":
        return _CODE_NAME.search(name) is not None
    if kind == "text":
        return name in categories and len(categories[name].words) > _MOST_PLAIN_LEVELS
    return kind in ("dates", "the time", "free text", "identifiers")


def _text_or_code(
    name: str, pool: Pool, is_needed: bool, sample: Callable[[int], Sequence[Sample]]
) -> Fitted | None:
    """Fit the column as text or as a code, whichever predicts better; None if it is of no use."""
    if pool.kinds[name] == "numbers":
        return _code(name, pool, sample)
    text, as_text = pool.text(name), None
    if _has_words(name, text):
        as_text = fit_text(name, text, pool, N_TOPICS)
        # Prose may say something of the target's labels even if it says nothing of the sources'.
        is_prose = share_matching(text, _PROSE) > 0.5 and _hardly_repeats(text)
        if as_text and (is_needed or is_prose):
            return as_text
        if as_text and as_text.explained and share_matching(text, _PHRASE) > 0.2:
            return as_text
    elif not (is_identifier_name(name) or _hardly_repeats(text)):
        as_text = fit_text(name, text, pool, 0)  # a code's first letters may say what kind it is
    useful = [each for each in (_code(name, pool, sample), as_text) if each and each.explained]
    return max(useful, key=lambda each: each.explained, default=None)


def _code(name: str, pool: Pool, sample: Callable[[int], Sequence[Sample]]) -> Fitted | None:
    numeric = pool.kinds[name] == "numbers"

    def cells(pool: Pool) -> Any:
        return spelt_numbers(pool.numbers(name)) if numeric else pool.text(name)

    text = cells(pool)
    n_cells, n_levels = pc.count(text).as_py(), pc.count_distinct(text).as_py()
    if n_levels == n_cells or (numeric and n_levels <= _MOST_PLAIN_LEVELS):
        return None
    if _SAMPLE_ROWS / 2 < n_cells < _ROWS_A_LEVEL * n_levels and n_levels < 0.99 * n_cells:
        samples = sample(_ROWS_FOR_CODES)
        compared = [each for each in pool.compared if each in samples[0].columns]
        pool = replace(pool, samples=samples, compared=compared)
    return fit_code(name, cells(pool), pool, numeric)


def _has_words(name: str, text: Any) -> bool:
    """Whether the cells are words, unlike serial numbers and hexadecimal keys."""
    if is_identifier_name(name):
        return False
    return share_matching(text, _PHRASE) > 0.5 or share_matching(text, _SERIAL) < 0.5


def _hardly_repeats(text: Any) -> bool:
    return bool(pc.count_distinct(text).as_py() > pc.count(text).as_py() / 2)
