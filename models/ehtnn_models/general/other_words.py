"""Makes other-words.opus: synthetic words and phrases that nobody is likely to choose as a command."""

import click
import numpy as np
import soundfile
from tqdm import trange

from ehtnn.inference.vad import speech_span
from ehtnn_models.voices import RATE, english_words, espeak_voice, piper_voices, syllables
from ehtnn_trainer.augment.negatives import OTHER_WORDS

_UTTERANCES = 1_000
_COMMON, _KNOWN = 3_000, 25_000  # Ranks by frequency. A user's commands are mostly among the common words.
_MARGIN, _GAP = RATE // 10, RATE // 3


@click.command()
def main() -> None:
    """Replace the shipped recording."""
    random, words = np.random.default_rng(0), list(english_words().items())
    common_sounds = {phones for _, phones in words[:_COMMON]}
    rare = [
        (word, syllables(phones)) for word, phones in words[_COMMON:_KNOWN] if phones not in common_sounds
    ]
    short, longer = [word for word, n in rare if n == 1], [word for word, n in rare if 2 <= n <= 3]
    shapes = [[short], [short], [longer], [longer], [short, short], [short, longer], [longer, short]]
    voices, clips = [espeak_voice(random), piper_voices(random)], []
    for number in trange(_UTTERANCES):
        text = " ".join(kind[random.integers(len(kind))] for kind in shapes[random.integers(len(shapes))])
        samples = voices[number % 2](text)
        start, end = speech_span(np.pad(samples, _GAP), RATE)
        speech = np.pad(samples, _GAP)[start - _MARGIN : end + _MARGIN]
        clips.append(np.pad(0.5 * speech / np.abs(speech).max(), (_GAP, 0)))
    with soundfile.SoundFile(
        OTHER_WORDS, "w", RATE, 1, "OPUS", format="OGG", compression_level=0.975
    ) as file:
        for clip in clips:
            file.write(clip)


if __name__ == "__main__":
    main()
