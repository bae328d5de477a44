"""Numbers as people write them, with one decimal mark for a whole file."""

import contextlib
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from gpuclassic.cli.columns.cells import GAPS, NUMBER_GAPS, Cells, trimmed, unusable, without
from gpuclassic.cli.tables.fields import holds_any

_TOP_ROWS = 256
_OTHER = {".": ",", ",": "."}
#: 1,234 and 1.234 are each a thousand times more in one notation than in the other.
_AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def _pattern(mark: str) -> str:
    grouped = "|".join(f"[1-9][0-9]{{0,2}}([{gap}][0-9]{{3}})+" for gap in (_OTHER[mark], " ", "'"))
    return rf"^[+-]?(([0-9]+|{grouped})([{mark}][0-9]*)?|[{mark}][0-9]+)(e[+-]?[0-9]+)?$"


_PATTERNS = {mark: _pattern(mark) for mark in _OTHER}


def normalised(text: pa.Array) -> pa.Array:
    """Trimmed text in lower case, with plain digits, signs and spaces, and nulls for gaps."""
    if pc.string_is_ascii(text).false_count:
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
    return without(pc.ascii_lower(text), NUMBER_GAPS)


def is_number(text: pa.Array) -> pa.Array:
    """Which of some normalised cells are numbers in either notation."""
    return pc.match_substring_regex(text, "|".join([*_PATTERNS.values(), "^[+-]?inf(inity)?$"]))


def is_truth(text: pa.Array) -> pa.Array:
    return pc.is_in(text, pa.array(["false", "true", "0", "1"]))


def _cast(text: pa.Array) -> pa.Array | None:
    with contextlib.suppress(pa.ArrowInvalid):
        text.slice(0, 64).cast(pa.float64())  # a failure is slow, so find it early
        return text.cast(pa.float64())
    return None


def as_plain(text: pa.Array, missing: Sequence[str]) -> pa.Array | None:
    """The numbers, if all are written as programs write them, but for padding and gaps."""
    if not missing and (values := _cast(text)) is not None:
        return values
    if len(text) > _TOP_ROWS and as_plain(text.slice(0, _TOP_ROWS), missing) is None:
        return None  # before a whole column of words is trimmed
    return _cast(without(trimmed(text, missing), GAPS))


class Numbers:
    """Reads the numeric columns of one file, batch by batch. A gap becomes NaN or null."""

    def __init__(self, mark: str | None, separator: str | None, missing: Sequence[str]) -> None:
        self._mark, self._reason = mark, "--decimal"
        self._separator, self._missing = separator, missing
        words = pa.array([word.strip().replace(",", ".") for word in missing], pa.string())
        self._sentinels = words.filter(pc.match_substring_regex(words, _PATTERNS["."]))

    def read(self, columns: list[Cells], advice: str = "") -> list[pa.Array]:
        """``advice`` ends the message about a cell that is not a number."""
        if self._mark is None:
            self._settle([cells for cells in columns if cells.is_text])
        return [self._column(cells, advice) for cells in columns]

    def _settle(self, columns: list[Cells]) -> None:
        """Choose the mark that more cells prove. Whole numbers leave the question open."""
        votes = dict.fromkeys(_OTHER, 0)
        witnesses: dict[str, str] = {}
        doubts: dict[str, tuple[Cells, pa.Array]] = {}
        marked = [cells for cells in columns if holds_any(cells.values, b".", b",")]
        tops = [cells._replace(values=cells.values.slice(0, _TOP_ROWS)) for cells in marked]
        for index, cells in enumerate([*tops, *marked]):
            if index == len(tops) and witnesses:  # a later cell that disagrees is refused anyway
                break
            text = normalised(trimmed(cells.values, self._missing))
            fits = {mark: pc.match_substring_regex(text, _PATTERNS[mark]) for mark in _OTHER}
            is_ambiguous = pc.match_substring_regex(text, _AMBIGUOUS)
            for mark, other in _OTHER.items():
                if (proofs := pc.and_not(fits[mark], fits[other])).true_count:
                    votes[mark] += proofs.true_count
                    witnesses.setdefault(mark, cells.first(proofs))
                if (mask := pc.and_(is_ambiguous, pc.match_substring(text, mark))).true_count:
                    doubts.setdefault(mark, (cells, mask))
        if witnesses:
            self._mark = max(votes, key=votes.__getitem__)
            self._reason = witnesses[self._mark].rstrip(",")
        elif doubts:
            cells, mask = doubts.get(",") or doubts["."]
            if "," in doubts or self._separator == ";":  # semicolons go with decimal commas
                cells.refuse(
                    mask,
                    "is ambiguous: its mark may separate decimals or thousands. Say which is the "
                    "decimal mark, with --decimal . or --decimal ,",
                )
            self._mark, self._reason = ".", cells.first(mask).rstrip(",")

    def _column(self, cells: Cells, advice: str) -> pa.Array:
        kind = cells.values.type
        if cells.is_text:
            values = self._parsed(cells, advice)
        elif pa.types.is_float32(kind):
            values = cells.values
        elif pa.types.is_decimal(kind):  # Arrow's direct cast is off in the last place
            values = cells.values.cast(pa.string()).cast(pa.float64())
        elif pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            values = cells.values.cast(pa.float64(), safe=False)
        elif cells.values.null_count == len(cells.values):
            values = pa.nulls(len(cells.values), pa.float64())
        else:
            raise unusable(cells)
        cells.refuse(pc.is_inf(values), "is infinite. Mend it, or make it a gap with --missing.")
        if len(self._sentinels):
            values = pc.if_else(pc.is_in(values, self._sentinels.cast(values.type)), None, values)
        return values

    def _parsed(self, cells: Cells, advice: str) -> pa.Array:
        mark = self._mark or "."
        if mark == "." and (values := as_plain(cells.values, self._missing)) is not None:
            return values
        text = normalised(trimmed(cells.values, self._missing))
        if is_truth(text).true_count == len(text) - text.null_count:
            return text.cast(pa.bool_()).cast(pa.float64())
        if (is_bad := pc.invert(pc.match_substring_regex(text, _PATTERNS[mark]))).true_count:
            cells.refuse(
                pc.invert(is_number(text)),
                f"is not a number. Mend it, or make it a gap with --missing.{advice}",
            )
            cells.refuse(pc.match_substring(text, "inf"), "is infinite.")
            cells.refuse(
                is_bad,
                f"does not have the file's decimal mark, which is {mark!r} according to "
                f"{self._reason}. Mend it, or pass --decimal.",
            )
        for gap in (_OTHER[mark], " ", "'"):
            text = pc.replace_substring(text, gap, "")
        return pc.replace_substring(text, mark, ".").cast(pa.float64())
