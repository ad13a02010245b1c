"""Rewrite the built site's search index: `python -m tools.search_index _docs/search.json`.

Quarto indexes each page by its main sections. That would bury a public name in a section that
holds dozens, among source listings that use it more often than the manual does. So each name gets
an entry of its own, and a page of the library is found by its title alone.
"""

import json
import re
import sys
from pathlib import Path

from tools.site import reference_entries

Entry = dict[str, str]


def _plain(markdown: str) -> str:
    prose = re.sub(r"(?s)```.*?```|\{\.[\w-]+\}|(?<=\n):", "", markdown)
    return " ".join(re.sub(r"[\\`*\[\]]", "", prose).split())


def _named(name: str, markdown: str) -> Entry:
    """The search ranks an exact match above all else, and people type a method's bare name."""
    href = f"reference.html#{name.lower()}"
    last = name.rpartition(".")[2]
    return {
        "objectID": href,
        "href": href,
        "title": last,
        "section": name,
        "text": _plain(markdown),
    }


def rewritten(index: list[Entry]) -> list[Entry]:
    """The index, with an entry for each public name and none for the text of a source listing."""
    entries = [_named(name, markdown) for name, markdown in reference_entries().items()]
    listings: dict[str, Entry] = {}
    for entry in index:
        page = entry["href"].partition("#")[0]
        if page.startswith("library/"):
            title = f"Source: {entry['title']}"
            listings[page] = {
                "objectID": page,
                "href": page,
                "title": title,
                "section": "",
                "text": "",
            }
        elif page != "reference.html":
            entries.append(entry)
    return [*entries, *listings.values()]


if __name__ == "__main__":
    path = Path(sys.argv[1])
    index = json.loads(path.read_text(encoding="utf-8"))
    path.write_text(json.dumps(rewritten(index)), encoding="utf-8")
