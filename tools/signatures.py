"""How the reference shows a function or a class"""

import ast
import inspect
import re
from dataclasses import dataclass, is_dataclass
from functools import cached_property
from textwrap import dedent
from typing import Any


def _parsed(symbol: Any) -> tuple[list[str], Any]:
    source = dedent(inspect.getsource(symbol))
    return source.splitlines(), ast.parse(source).body[0]


def _call(function: Any, name: str) -> str:
    """The lines from `def` to the colon, under this name and without `self`."""
    lines, tree = _parsed(function)
    first = tree.body[0]
    end = min(node.lineno for node in [first, *getattr(first, "decorator_list", [])])
    header = "\n".join(lines[tree.lineno - 1 : end - 1])
    header = re.sub(r"^def \w+\((\s*(self|cls)\b(, |,)?)?", f"{name}(", header)
    return re.sub(r":(\s*#.*)*\s*\Z", "", header)


def _fields(record: type) -> str:
    """The public fields of a dataclass or a named tuple."""
    lines, tree = _parsed(record)
    fields = [
        line
        for node in tree.body
        if isinstance(node, ast.AnnAssign) and not ast.unparse(node.target).startswith("_")
        for line in lines[node.lineno - 1 : node.end_lineno]
    ]
    return "\n".join([f"class {record.__name__}{':' * bool(fields)}", *fields])


def _declaration(symbol: Any, name: str) -> str:
    if isinstance(symbol, property | cached_property):
        getter = symbol.fget if isinstance(symbol, property) else symbol.func
        return _call(getter, name).replace("() ->", ":")
    if not inspect.isclass(symbol):
        return _call(symbol, name)
    if is_dataclass(symbol) or "__init__" not in vars(symbol):
        return _fields(symbol)
    return "class " + _call(symbol.__init__, name).removesuffix(" -> None")


_PACKAGE = "structural_fuzzing"


def _entry(symbol: Any, name: str, level: int) -> str:
    code = f"```python\n{_declaration(symbol, name)}\n```"
    parts = [f"{'#' * level} `{name}`", code, inspect.getdoc(symbol) or ""]
    bases = [b for b in getattr(symbol, "__mro__", ()) if b.__module__.startswith(_PACKAGE)]
    for key, member in {k: v for base in bases[::-1] for k, v in vars(base).items()}.items():
        member = getattr(member, "__func__", member)
        attribute = isinstance(member, property | cached_property)
        # scikit-learn adds methods of its own to an estimator's class.
        ours = inspect.isfunction(member) and member.__module__.startswith(_PACKAGE)
        if not key.startswith("_") and (attribute or ours):
            parts.append(_entry(member, f"{name}.{key}", level + 1))
    return "\n\n".join(parts)


@dataclass(repr=False)
class Signature:
    """What `show_doc` returns: the signature and docstring of a function or a class."""

    symbol: Any
    name: str | None = None
    title_level: int = 3

    def _repr_markdown_(self) -> str:
        return _entry(self.symbol, self.name or self.symbol.__name__, self.title_level)

    def __repr__(self) -> str:
        return f"<Signature of {self.symbol.__name__}>"
