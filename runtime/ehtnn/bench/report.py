"""Measurements as text, as JSON and as a plot."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ehtnn.bench.measure import Measurement
from ehtnn.bench.streams import Level
from ehtnn.bench.timing import Slope, Spread
from ehtnn.errors import UsageError, missing_extra
from ehtnn.text import printable, table
from ehtnn.writing import new_file

_PLOT_SUFFIXES = (".svg", ".png", ".pdf")


def as_json(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: as_json(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, (Spread, Slope, Level)):
        return value._asdict()
    return {key: as_json(item) for key, item in value.items()} if isinstance(value, dict) else value


def slope_text(slope: Slope | None) -> str:
    return "{:,.1f} ({:,.1f} to {:,.1f})".format(*slope) if slope else ""


def as_text(result: Measurement) -> str:
    memory = f", {result.resident_megabytes:.0f} MB resident" if result.resident_megabytes else ""
    lines = [
        printable(f"{result.model} on {result.engine}, {result.precision} ({result.machine})"),
        *_clip_lines(result),
        *_stream_lines(result),
        f"{result.bytes / 1e3:,.0f} kB of model files.",
        f"Importing and loading: {result.load_seconds:.2f} s{memory}.",
    ]
    return "\n".join(lines)


def _clip_lines(result: Measurement) -> Iterator[str]:
    spreads: dict[str, Spread] = {}
    if paths := result.paths:
        spreads = {
            "features": paths.features,
            **{f"stage {name}": spread for name, spread in paths.stages.items()},
            **{f"nodes to depth {depth}": spread for depth, spread in paths.depths.items()},
            "features and every node": paths.every_node,
        }
    spreads[f"whole clip, by {' > '.join(result.clip_path) or 'no node'}"] = result.clip
    rows = [[name, *(f"{x:,.1f}" for x in spread)] for name, spread in spreads.items()]
    yield table([[f"microseconds for {result.window_seconds:g} s", *Spread._fields], *rows])
    if paths:
        yield (
            f"Expected under the label frequencies: {paths.expected:,.1f}, "
            f"which is {paths.expected / paths.every_node.median:.2f} of running every node."
        )
        if paths.slope:
            yield f"Each level adds {slope_text(paths.slope)}, at 95%."


def _stream_lines(result: Measurement) -> Iterator[str]:
    for audio, cpu in result.streaming.items():
        yield f"Streaming, {audio}: {cpu:,.0f} microseconds of CPU a second."
        if levels := result.levels.get(audio):
            rows = [
                [f"  {name}", f"{runs:,}", f"{each_run:,.1f}" if runs else "", f"{each_second:,.1f}"]
                for name, (runs, each_run, each_second) in levels.items()
            ]
            yield table([["  level", "runs an hour", "each run", "each second"], *rows])


def check_plot(path: Path, overwrite: bool) -> None:
    if not find_spec("matplotlib"):
        raise missing_extra("plot", "A plot")
    if path.suffix.lower() not in _PLOT_SUFFIXES:
        raise UsageError(f"A plot's name must end in one of: {', '.join(_PLOT_SUFFIXES)}.")
    if path.exists() and not overwrite:
        raise UsageError(f"{path} already exists. Choose another name, or pass --overwrite.")
    if any(parent.is_file() for parent in path.parents):
        raise UsageError(f"{path} would be inside a file. Choose another place.")
    path.parent.mkdir(parents=True, exist_ok=True)


def new_figure(width: float, height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure((width, height), layout="constrained")


def save_figure(figure: Any, path: Path) -> None:
    with new_file(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())


def legend_text(name: str) -> str:
    """A dollar sign in a model's name would start a formula."""
    return printable(name).replace("$", r"\$")


def plot_depths(results: Sequence[Measurement], path: Path) -> None:
    figure = new_figure(7, 4)
    axes = figure.subplots()
    for result in results:
        assert result.paths
        depths, (medians, highs, _) = [*result.paths.depths], zip(*result.paths.depths.values(), strict=True)
        name = legend_text(f"{result.precision} {result.model}, {result.engine}")
        (line,) = axes.plot(depths, medians, "o-", label=name)
        axes.fill_between(depths, medians, highs, color=line.get_color(), alpha=0.15)
    axes.set(
        xlabel="Depth of the path", ylabel="Microseconds in nodes: median, shaded to p95", ylim=(0, None)
    )
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    axes.legend()
    save_figure(figure, path)
