"""One recording under several names or labels."""

import hashlib
import os
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress

import numpy as np
import soundfile

from ehtnn.audio.samples import Floats
from ehtnn.corpora.clip import Clip
from ehtnn.corpora.clip_audio import read_samples, silence_problem
from ehtnn.errors import AudioError

_LOSSLESS = (".wav", ".flac", ".aif", ".aiff")
_RATE, _PROBE_LENGTH = 16_000, 256


def digest_of(samples: Floats) -> bytes:
    """The same for the same samples under any name."""
    return hashlib.sha256(np.ascontiguousarray(samples).data).digest()[:16]


def copies_among(clips: Sequence[Clip], others: Sequence[Clip]) -> set[int]:
    """The indices of the clips whose samples one of `others` has too.

    Decoding a large corpus takes long, so only clips that look alike in the middle are decoded.
    """
    probes, other_probes = [*map(_probe, clips)], [*map(_probe, others)]
    alike = {*probes} & {*other_probes} - {None}

    def digests(side: Sequence[Clip], own: list[int | None]) -> Iterator[tuple[Hashable, bytes]]:
        for clip, samples in read_samples(compress(side, (probe in alike for probe in own)), _RATE):
            if isinstance(samples, np.ndarray) and not silence_problem(clip, samples):
                yield (clip.location, clip.span), digest_of(samples)

    known = {digest for _, digest in digests(others, other_probes)}
    copies = {place for place, digest in digests(clips, probes) if digest in known}
    return {index for index, clip in enumerate(clips) if (clip.location, clip.span) in copies}


def _probe(clip: Clip) -> int | None:
    """A hash of a length and a middle: of the clip's samples where seeking is exact, or else of its file."""
    if not os.path.isfile(path := str(clip.location)):
        return None
    with suppress(OSError, AudioError, soundfile.LibsndfileError), open(path, "rb", buffering=0) as file:
        if path.lower().endswith(_LOSSLESS):
            with soundfile.SoundFile(os.dup(file.fileno())) as sound:
                place = clip.within(sound.frames, sound.samplerate)
                sound.seek(place.start + (length := place.stop - place.start) // 2)
                return hash((length, sound.read(_PROBE_LENGTH, "float32").tobytes()))
        file.seek((size := file.seek(0, os.SEEK_END)) // 2)
        return hash((size, file.read(_PROBE_LENGTH)))
    return None


def conflict_notes(labelled: Iterable[tuple[bytes, str]]) -> list[str]:
    """A note if some recordings have more than one label, from each clip's digest and label."""
    count = sum(labels > 1 for labels in Counter(digest for digest, _ in set(labelled)).values())
    cure = "`ehtnn check` lists them as duplicated. Keep one label for each."
    return [f"Recordings that have more than one label: {count}. {cure}"] if count else []
