"""Text for people: escaped names, tables and trees."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence

from ehtnn.tree import Node


def printable(text: str) -> str:
    """Labels and file names stay text: control characters are shown, not obeyed."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def label_key(label: str) -> str:
    """Equal for spellings of a label that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def table(rows: Sequence[Sequence[object]]) -> str:
    """The first column aligned left and the others right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in cells
    )


def draw_tree(root: Node, describe: Callable[[Node | str], str]) -> str:
    def lines(item: Node | str, lead: str, indent: str) -> Iterator[str]:
        yield lead + printable(describe(item))
        if isinstance(item, Node):
            for child in item.children[:-1]:
                yield from lines(child, indent + "├─ ", indent + "│  ")
            yield from lines(item.children[-1], indent + "└─ ", indent + "   ")

    return "\n".join(lines(root, "", ""))
