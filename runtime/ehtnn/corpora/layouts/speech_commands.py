"""Speech Commands: a folder for each label, with speakers in the file names and a folder of noise."""

from dataclasses import replace
from pathlib import Path

from ehtnn.corpora.clip import Clip, Corpus, Split
from ehtnn.tree import SILENCE

_NOISE_FOLDER = "_background_noise_"
_LISTS: dict[str, Split] = {"validation_list.txt": "validation", "testing_list.txt": "test"}


def apply_speech_commands(root: Path, corpus: Corpus) -> Corpus:
    """Read its conventions into a corpus of folders. A corpus that follows none comes back as it was."""
    listed = {
        root / line.strip().replace("\\", "/"): split
        for name, split in _LISTS.items()
        if (root / name).is_file()
        for line in (root / name).read_text("utf-8-sig", "replace").splitlines()
    }

    def convert(clip: Clip) -> Clip:
        if clip.label == _NOISE_FOLDER:
            return clip._replace(label=SILENCE)
        file = clip.file
        before, marker, _ = file.name.partition("_nohash_")
        # In the test set's _unknown_ folder the word comes first: <word>_<speaker>_nohash_<n>.
        speaker = before.rpartition("_")[2].casefold() if marker else None
        return clip._replace(group=speaker, split=listed.get(file, "train") if listed else None)

    return replace(corpus, clips=[convert(clip) for clip in corpus.clips])
