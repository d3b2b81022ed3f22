"""All that a training reads: labelled data, recordings of what is not a command, and any for a teacher."""

from dataclasses import dataclass, replace
from pathlib import Path

from ehtnn.corpora import Clip, Corpus, Data, read_corpus, sources_of
from ehtnn.corpora.background import background_files
from ehtnn.tree import SILENCE, UNKNOWN
from ehtnn_trainer.settings import DataSettings


@dataclass(frozen=True)
class Sources:
    data: list[Path]
    negatives: list[Path]
    noise: list[Path]
    unlabelled: list[Path]

    @staticmethod
    def of(data: Data, negatives: Data = (), noise: Data = (), unlabelled: Data = ()) -> "Sources":
        """Each argument is one path or several."""
        return Sources(sources_of(data), sources_of(negatives), sources_of(noise), sources_of(unlabelled))

    def read(self, settings: DataSettings) -> Corpus:
        """The labelled clips, then the negatives as `_unknown_` and the noise as `_silence_`."""
        given = dict.fromkeys(background_files(self.negatives), UNKNOWN)
        given |= dict.fromkeys(background_files(self.noise), SILENCE)
        # A folder of negatives is often inside the data's folder, where it would pass for a label.
        taken = {file.resolve() for file in given}
        # So is one of unlabelled audio. But that can also be the data itself, whose labels must stay.
        inner = [
            path for path in self.unlabelled if any(path.resolve().parent == x.resolve() for x in self.data)
        ]
        taken |= {file.resolve() for file in background_files([path for path in inner if path.is_dir()])}
        corpus = read_corpus(self.data, settings.columns, settings.renamed_columns, besides=taken)
        clips = [clip for clip in corpus.clips if not taken or clip.file.resolve() not in taken]
        return replace(corpus, clips=clips + [Clip(file, label) for file, label in given.items()])
