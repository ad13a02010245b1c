"""How the reference shows a function or a class: its signature, and its numpydoc docstring."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any

from numpydoc.docscrape import NumpyDocString

PACKAGE = "structural_fuzzing"
_LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises")


def is_attribute(symbol: Any) -> bool:
    """Whether a class's member is read, not called."""
    return isinstance(symbol, property | cached_property)


def is_record(symbol: Any) -> bool:
    """Whether this is a class that the package fills in and users only read."""
    if not inspect.isclass(symbol) or docstring(symbol)["Parameters"]:
        return False
    return is_dataclass(symbol) or "__init__" not in vars(symbol)


def docstring(symbol: Any) -> Any:
    """A docstring's sections, by their numpydoc titles."""
    return NumpyDocString(inspect.getdoc(symbol) or "")


def arguments(symbol: Any) -> list[inspect.Parameter]:
    """What a caller can pass, without annotations, since the docstring gives the types."""
    if is_attribute(symbol) or is_record(symbol):
        return []
    return [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(symbol).parameters.values()
        if parameter.name not in ("self", "cls")
    ]


def public_fields(symbol: Any) -> list[str]:
    """The fields of a dataclass or a named tuple that users read."""
    if not is_record(symbol):
        return []
    names = (
        [f.name for f in fields(symbol)] if is_dataclass(symbol) else getattr(symbol, "_fields", [])
    )
    return [name for name in names if not name.startswith("_")]


def members(symbol: Any, name: str) -> Iterator[tuple[str, Any]]:
    """A symbol under its name, and then each public method and property that we gave it."""
    yield name, symbol
    bases = [base for base in getattr(symbol, "__mro__", ()) if base.__module__.startswith(PACKAGE)]
    for key, member in {k: v for base in bases[::-1] for k, v in vars(base).items()}.items():
        member = getattr(member, "__func__", member)
        # scikit-learn adds methods of its own to an estimator's class.
        ours = inspect.isfunction(member) and member.__module__.startswith(PACKAGE)
        if not key.startswith("_") and (ours or is_attribute(member)):
            yield f"{name}.{key}", member


def _call(symbol: Any, name: str) -> str:
    """The signature in one line of code, which the page wraps to its width."""
    if is_attribute(symbol) or is_record(symbol):
        return ""
    return f"```python\n{name}{inspect.Signature(arguments(symbol))}\n```"


def _literal(text: str) -> str:
    """Markdown that shows a name or a type as it was typed."""
    return re.sub(r"([\\*_\[\]<>$\"'@])", r"\\\1", text.replace("`", ""))


def _listed(title: str, entries: list[Any]) -> str:
    items = []
    for name, kind, description in entries:
        term = " ".join(
            filter(
                None, [name and f"**{_literal(name)}**", kind and f"[{_literal(kind)}]{{.type}}"]
            )
        )
        meaning = "\n    ".join(description) or "\\ "
        items.append(f"{term}\n:   {meaning}")
    return "\n\n".join([f"[{title}]{{.docstring-section}}", *items])


def _prose(title: str, lines: list[str]) -> str:
    text = "\n".join(lines)
    text = re.sub(r"^>>>.*(\n.+)*", r"```python\n\g<0>\n```", text, flags=re.MULTILINE)
    text = re.sub(r"^\.\. (?=\[)", "", text, flags=re.MULTILINE)
    return f"[{title}]{{.docstring-section}}\n\n{text}"


def _entry(symbol: Any, name: str, level: int) -> str:
    sections = docstring(symbol)
    parts = [
        f"{'#' * level} `{name}` {{#{name.lower()} .entry}}",
        _call(symbol, name),
        "\n".join(sections["Summary"]),
        "\n".join(sections["Extended Summary"]),
        *[_listed(title, sections[title]) for title in _LISTS if sections[title]],
        *[_prose(t, sections[t]) for t in ("Notes", "References", "Examples") if sections[t]],
    ]
    return "\n\n".join(filter(None, parts))


@dataclass(repr=False)
class Signature:
    """What `show_doc` returns: the reference's entries for a function or a class."""

    symbol: Any
    name: str | None = None
    title_level: int = 3

    def _repr_markdown_(self) -> str:
        name = self.name or self.symbol.__name__
        return "\n\n".join(
            _entry(member, path, self.title_level + (path != name))
            for path, member in members(self.symbol, name)
        )

    def __repr__(self) -> str:
        return f"<Signature of {self.symbol.__name__}>"
