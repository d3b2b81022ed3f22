"""Lists the speech and sound that hold no command and that no shipped model has heard."""

import re
from pathlib import Path

import click

import ehtnn
from ehtnn.audio.finding import audio_files
from ehtnn.corpora.rows import Table
from ehtnn_trainer.spreadsheet import write_csv


@click.command()
@click.argument("data", type=Path)
@click.option("-o", "--output", type=Path, required=True, help="The table to write.")
def main(data: Path, output: Path) -> None:
    """DATA is laid out as docs/benchmarks.md says."""
    commands = set(ehtnn.load().labels)
    files = audio_files(data / "speech/test") + audio_files(data / "orders")
    files += [file for file in audio_files(data / "sounds") if file.name.startswith("3-")]
    for table in sorted(data.glob("accents/*.csv")):
        for _, name, text in Table(table).rows(["filename", "text"]):
            if commands.isdisjoint(re.findall("[a-z]+", text.lower())):
                files.append(table.parent / name)
    write_csv(output, [["path"], *([str(file.resolve())] for file in files)])


if __name__ == "__main__":
    main()
