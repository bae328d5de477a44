"""Dates and times, which a model sees as days since 1970, in UTC."""

from collections.abc import Sequence

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from gpuclassic.cli.columns.cells import NUMBER_GAPS, Cells, trimmed, unusable, without
from gpuclassic.cli.errors import UsageError
from gpuclassic.cli.tables.database import connected, gist

_YEAR_FIRST = r"^[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}([ tT][0-9]|$)"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[.]?"
_OTHER_ORDERS = (
    r"^([0-9]{1,2}[-/][0-9]{1,2}[-/][0-9]{2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}"
    r"|[0-9]{4}[.][0-9]{2}[.][0-9]{2}|[0-9]{2}[.][0-9]{2}[.][0-9]{2}"
    rf"|[0-9]{{1,2}}[.]?[- ]{_MONTH}[- ][0-9]{{2,4}}|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}})"
    r"(,? [0-9]|$)"
)
#: Each has the year in full, and only one way to be read.
_PLAIN_FORMATS = ["%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]
_PLAIN_FORMATS += ["%d.%m.%Y %H:%M", "%d.%m.%Y %H:%M:%S"]
# %Y would take the 24 of 31.01.24 for a year of the first century.
_FORMATTED = """CASE WHEN year(try_strptime(cell, $formats)) >= 1000
    THEN try_strptime(cell, $formats)::TIMESTAMPTZ END"""
_ISO = "CASE WHEN regexp_matches(cell, $iso) THEN try_cast(cell AS TIMESTAMPTZ) END"


def is_time(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def _days(values: pa.Array, moment: str, **parameters: object) -> pa.Array:
    query = f"SELECT epoch_us({moment}) / 86400e6 FROM cells"
    with connected() as connection:
        connection.register("cells", pa.table({"cell": values}))
        return connection.sql(query, params=parameters).to_arrow_table()[0].combine_chunks()


def _parsed(text: pa.Array, date_format: str | None) -> pa.Array:
    formats = [date_format, *_PLAIN_FORMATS] if date_format else _PLAIN_FORMATS
    ways = (_FORMATTED, _ISO) if date_format else (_ISO, _FORMATTED)
    try:
        return _days(text, f"coalesce({', '.join(ways)})", iso=_YEAR_FIRST, formats=formats)
    except duckdb.InvalidInputException as error:
        raise UsageError(f"--date-format: {gist(error)}") from error


def is_date(text: pa.Array, date_format: str | None) -> pa.Array:
    """Which of some trimmed cells look like dates, whether or not they can be read."""
    looks = pc.match_substring_regex(text, f"{_YEAR_FIRST}|{_OTHER_ORDERS}", ignore_case=True)
    return pc.or_(looks, _parsed(text, date_format).is_valid()) if date_format else looks


def as_days(cells: Cells, missing: Sequence[str], date_format: str | None) -> pa.Array:
    if is_time(cells.values.type):
        return _days(cells.values, "cell::TIMESTAMPTZ")
    if cells.values.null_count == len(cells.values):
        return pa.nulls(len(cells.values), pa.float64())
    if not cells.is_text and not pa.types.is_integer(cells.values.type):
        raise unusable(cells)
    distinct = pc.dictionary_encode(cells.values.cast(pa.string()))
    text = without(trimmed(distinct.dictionary, missing), NUMBER_GAPS, any_case=True)
    days = _parsed(text, date_format)
    cells.refuse(
        pc.and_(text.is_valid(), days.is_null()).take(distinct.indices),
        f"is not a date like {date_format or '2024-01-31'}. The order of day and month is never "
        "guessed: give it as in --date-format %d/%m/%Y, with %y for a year of two digits.",
    )
    return days.take(distinct.indices)
