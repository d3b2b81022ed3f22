"""Trees with their clip counts, for a terminal and as SVG."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, tostring

from ehtnn.text import draw_tree, printable
from ehtnn.tree import Node, leaves_of

_ROW, _LEVEL, _MARGIN, _CHARACTER = 22, 56, 16, 9
_THICKEST = 9


def tree_text(root: Node, counts: Mapping[str, int]) -> str:
    """A line for each node and leaf, with the number of clips below it."""
    return draw_tree(root, lambda item: _caption(item, counts))


def trees_svg(trees: Mapping[str, Node], counts: Mapping[str, int]) -> str:
    """The trees under their titles, one below another. A branch is as thick as its share of the clips."""
    svg = Element(
        "svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif", "font-size": "14"}
    )
    SubElement(svg, "rect", width="100%", height="100%", fill="white")
    branches = SubElement(svg, "g", fill="none", stroke="#5b8db8")
    total, bottom, right = sum(counts.values()), 0, 0.0

    def write(text: str, x: float, y: float, **style: str) -> None:
        nonlocal right
        right = max(right, x + _CHARACTER * len(text))
        SubElement(svg, "text", style, x=f"{x:g}", y=f"{y + 5:g}").text = printable(text)

    def place(item: Node | str, x: int) -> float:
        nonlocal bottom
        if isinstance(item, str):
            bottom += _ROW
            write(_caption(item, counts), x + 6, bottom)
            return bottom
        heights = [place(child, x + _LEVEL) for child in item.children]
        middle = (heights[0] + heights[-1]) / 2
        for child, y in zip(item.children, heights, strict=True):
            bend, thickness = x + _LEVEL // 2, 1 + _THICKEST * _load(child, counts) / total
            curve = f"M{x} {middle:g}C{bend} {middle:g} {bend} {y:g} {x + _LEVEL} {y:g}"
            SubElement(branches, "path", {"d": curve, "stroke-width": f"{thickness:.1f}"})
        dot = SubElement(svg, "circle", cx=str(x), cy=f"{middle:g}", r="6", fill="#1d3f5e")
        SubElement(dot, "title").text = _caption(item, counts)
        return middle

    for title, root in trees.items():
        bottom += _ROW
        write(title, _MARGIN - 6, bottom, **{"font-weight": "bold"})
        place(root, _MARGIN)
        bottom += _ROW
    svg.attrib |= {"width": f"{right + _MARGIN:g}", "height": str(bottom)}
    return tostring(svg, "unicode")


def _load(item: Node | str, counts: Mapping[str, int]) -> int:
    return sum(counts[label] for label in set(leaves_of(item)))


def _caption(item: Node | str, counts: Mapping[str, int]) -> str:
    return f"{item if isinstance(item, str) else f'[{item.name}]'} ({_load(item, counts)})"
