"""`python docs/tables.py` rewrites the manual's tables of settings from the settings' own descriptions."""

import inspect
import pkgutil
import re
from pathlib import Path

_TABLE = re.compile(r"(<!-- settings: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(marked: re.Match[str]) -> str:
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for settings in map(pkgutil.resolve_name, marked[2].split()):
        for setting, meaning in settings.parameters():
            if setting.name in inspect.get_annotations(settings):
                default = "" if setting.default is None else f"`{setting.default!r}`"
                rows.append(f"| `{setting.name}` | {default} | {meaning} |")
    return "\n".join([marked[1], *rows, "", marked[3]])


def with_current_tables(page: str) -> str:
    return _TABLE.sub(_table, page)


if __name__ == "__main__":
    for file in Path(__file__).parent.glob("*.md"):
        file.write_text(with_current_tables(file.read_text("utf-8")), "utf-8")
