"""The nbdev processors that settings.ini names. Each edits one cell on its way to Quarto."""

import ast
import re
from functools import cache
from pathlib import Path
from typing import Any

from execnb.nbio import read_nb
from nbdev.process import Processor

from tools import ROOT


def _fold_label(cell: Any, folders: tuple[str, ...]) -> str | None:
    """What to call a cell that starts folded away, or `None` if it starts open."""
    body, exported = cell.parsed_(), "export" in cell.directives_
    if not body:
        return None
    if all(isinstance(node, ast.Import | ast.ImportFrom) for node in body):
        return "Imports" if exported else "Imports for the examples"
    if not exported or "library" in folders:
        return None
    names = [f"`{node.name}`" for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    return f"Source of {', '.join(names)}" if names else "Source"


class ShowSource(Processor):  # type: ignore[misc]
    """Show exported code where it stands. A chapter leaves open only its `exports` cells."""

    exporting = False  # In a guide nothing is folded, so that an example can be copied whole.

    def cell(self, cell: Any) -> None:
        if "default_exp" in cell.directives_:
            self.exporting = True
            del cell["source"]
        elif self.exporting and (label := _fold_label(cell, Path(self.nb.path_).parts)):
            cell.source = f'#| code-fold: true\n#| code-summary: "{label}"\n{cell.source}'


def inline_html(cell: Any) -> None:
    """Pass HTML output as Markdown. Otherwise Quarto loads jQuery and RequireJS from a CDN."""
    for output in cell.get("outputs", []):
        if html := output.get("data", {}).get("text/html"):
            html = re.sub(r"<style scoped>.*?</style>", "", "".join(html), flags=re.DOTALL)
            block = f'````{{=html}}\n<div class="html-output">{html}</div>\n````\n'
            output["data"] = {"text/markdown": block.splitlines(keepends=True)}


@cache
def reference_entries() -> dict[str, str]:
    """The Markdown beneath each name that has a heading in the reference."""
    entries: dict[str, str] = {}
    for cell in read_nb(ROOT / "nbs/reference.ipynb").cells:
        outputs = [output["data"].get("text/markdown", "") for output in cell.get("outputs", [])]
        text = "\n".join([cell.source, *map("".join, outputs)])
        pieces = re.split(r"^#+ `([\w.]+)`(?: \{.*\})?$", text, flags=re.MULTILINE)
        entries.update(zip(pieces[1::2], pieces[2::2], strict=True))
    return entries


def documented_names() -> frozenset[str]:
    """The names that have a heading in the reference."""
    return frozenset(reference_entries())


def _linked(code: re.Match[str]) -> str:
    name = re.sub(r"^study\.", "Study.", code["name"] or "")
    if name not in documented_names():
        return code[0]
    return f"[{code[0]}](/reference.ipynb#{name.lower()})"


def link_names(cell: Any) -> None:
    """Link a public name in backticks to the reference, except in code, headings and links."""
    skipped = r"^```(?s:.*?)^```|^#.*|\[[^\]\n]*\]\(.*?\)"
    code = r"`(?:sf\.)?(?P<name>[\w.]+)(?:\([^`\n]*\))?`|`[^`\n]*`"
    if cell.cell_type == "markdown":
        cell.source = re.sub(f"{skipped}|{code}", _linked, cell.source, flags=re.MULTILINE)
