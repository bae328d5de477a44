"""What the commands print. Text from a file never reaches the terminal as a control code."""

import contextlib
import json
import sys
from collections.abc import Iterable
from typing import Any

_LONGEST = 60


def printable(text: str) -> str:
    """The text with every unprintable character but a line break spelled as its escape."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def quoted(value: object) -> str:
    """A name or a cell, short and on one line."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST else text[:_LONGEST] + "...")


def listed(values: Iterable[object], most: int = 8) -> str:
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def note(text: str) -> None:
    """A line on standard error. Work goes on if nobody listens."""
    with contextlib.suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)


def show(text: str) -> None:
    """A result on standard output, with escapes for what its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def show_json(value: Any) -> None:
    """Strict JSON, in which NaN and infinity are null."""
    text = json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else repr(v))
    print(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2), flush=True)
