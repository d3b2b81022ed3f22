"""Speech Commands: a folder for each label, with speakers in the file names and a folder of noise."""

from dataclasses import replace

from ehtnn.corpora.clip import Clip, Split
from ehtnn.corpora.corpus import Corpus
from ehtnn.corpora.source import Folder, name_key
from ehtnn.errors import DataError
from ehtnn.tree import SILENCE

NOISE_FOLDER = "_background_noise_"
_LISTS: dict[str, Split] = {"validation_list.txt": "validation", "testing_list.txt": "test"}


def apply_speech_commands(folder: Folder, corpus: Corpus) -> Corpus:
    """Read its conventions into a corpus of label folders. One that follows none comes back as it was."""
    lists = {folder.path / name: split for name, split in _LISTS.items() if name in folder.files.others}
    listed: dict[str, Split] = {}
    for path, split in lists.items():
        try:
            lines = path.read_text("utf-8-sig").replace("\\", "/").splitlines()
        except UnicodeError as error:
            raise DataError(f"{path} is not text in UTF-8. Save it as that.") from error
        listed |= {name_key(line.strip().removeprefix("./")): split for line in lines if line.strip()}
    unmatched = set(listed)

    def convert(clip: Clip) -> Clip:
        if clip.label == NOISE_FOLDER:
            return clip._replace(label=SILENCE)
        name = str(clip.location).removeprefix(folder.prefix)
        unmatched.discard(key := name_key(name))
        return clip._replace(group=speaker_in(name), split=listed.get(key, "train") if listed else clip.split)

    clips = [convert(clip) for clip in corpus.clips]
    notes = [f"Lines of its validation and test lists that match no file: {len(unmatched)}."]
    return replace(corpus, clips=clips, notes=corpus.notes + notes * bool(unmatched), annotations=list(lists))


def speaker_in(path: str) -> str | None:
    """From a name such as ann_nohash_1.wav. In the test set's _unknown_ folder, a word comes before it."""
    before, marker, _ = path.rpartition("/")[2].partition("_nohash_")
    return before.rpartition("_")[2].casefold() if marker else None
