"""Write the tables of the format into its page: ``python -m tests.storage.reference``."""

from pathlib import Path

from gpuclassic.storage._fields import Record
from gpuclassic.storage._layouts import LAYOUTS

PAGE = Path(__file__).parents[2] / "docs" / "model-files.md"
HEADING = "## Classes and their fields\n"


def inner_fields(field):
    kind = getattr(field.kind, "item", field.kind)
    return kind.fields if isinstance(kind, Record) else ()


def _rows(fields, prefix=""):
    for field in fields:
        optional = "optional " if field.optional else ""
        yield f"| `{prefix}{field.name}` | {optional}{field.kind} | {field.meaning} |"
        yield from _rows(inner_fields(field), f"{prefix}{field.name}.")


def page():
    lines = ["", "| Class | Parts |", "|---|---|"]
    for kind, parts in sorted(LAYOUTS.items(), key=lambda pair: pair[0].__name__):
        lines.append(f"| `{kind.__name__}` | {', '.join(part.title for part in parts)} |")
    parts = {part.title: part for layout in LAYOUTS.values() for part in layout}
    for title, part in sorted(parts.items()):
        lines += ["", f"### {title}", "", "| Field | Type | Meaning |", "|---|---|---|"]
        lines += _rows(part.fields)
    return PAGE.read_text("utf-8").partition(HEADING)[0] + HEADING + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
