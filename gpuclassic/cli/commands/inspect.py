"""``gpuclassic inspect``"""

from typing import TYPE_CHECKING, Any

from gpuclassic.cli import options
from gpuclassic.cli.messages import listed, quoted, show, show_json
from gpuclassic.cli.paths import check_paths

if TYPE_CHECKING:
    from gpuclassic.cli.models import Saved

_MOST_COLUMNS = 100


def _described(saved: "Saved") -> dict[str, Any]:
    from gpuclassic.cli.columns.kinds import Kind
    from gpuclassic.cli.models import last_step

    file, metadata = saved
    estimator = last_step(file.model)

    def kind(column: Any) -> Kind:
        if column.categories is not None:
            return Kind.CATEGORY
        return Kind.DATE if column.name in metadata.dates else Kind.NUMBER

    return {
        "method": metadata.method,
        "estimator": type(estimator).__name__,
        "model": repr(file.model),
        "parameters": estimator.get_params(deep=False),
        "target": metadata.target,
        "classes": getattr(estimator, "classes_", None),
        "rows": metadata.rows,
        "missing": metadata.missing,
        "library_version": file.library_version,
        "format_version": file.format_version,
        "columns": [
            {"name": column.name, "type": kind(column), "categories": column.categories}
            for column in file.columns
        ],
    }


def _as_text(about: dict[str, Any]) -> str:
    columns, classes = about["columns"], about["classes"]
    facts = {
        "Method": about["method"] and quoted(about["method"])[1:-1],
        "Model": about["model"].replace("\n", "\n" + " " * 10),
        "Target": about["target"] and quoted(about["target"]),
        "Classes": classes is not None and listed(classes, 20),
        "Rows": about["rows"] and f"{about['rows']:,}",
        "Gaps": listed(about["missing"]),
        "Saved by": f"gpuclassic {about['library_version']}, in format {about['format_version']}",
        "Columns": f"{len(columns):,}",
    }
    lines = [f"{title:<9} {fact}" for title, fact in facts.items() if fact]
    names = [quoted(c["name"] or j + 1)[1:-1] for j, c in enumerate(columns[:_MOST_COLUMNS])]
    for name, column in zip(names, columns, strict=False):
        categories = listed(column["categories"] or (), 4)
        lines.append(
            f"  {name:<{max(map(len, names))}}  {column['type']:<8}  {categories}".rstrip()
        )
    if len(columns) > len(names):
        lines.append(f"  and {len(columns) - len(names):,} more, which --json lists")
    return "\n".join(lines)


def inspect(model: options.Model, as_json: options.Json = False) -> None:
    """Describe a model, and the columns that it needs."""
    check_paths([model], [])

    from gpuclassic.cli.models import read_model

    about = _described(read_model(model))
    if as_json:
        show_json(about)
    else:
        show(_as_text(about))
