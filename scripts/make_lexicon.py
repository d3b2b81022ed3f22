"""Pack CMUdict as the runtime's aligned lexicon, and measure the letter-to-sound rules on held-out words.

    python scripts/make_lexicon.py cmudict-en-us.dict runtime/ehtnn/creating/pronouncing/cmudict.npz

The dictionary is `pocketsphinx/model/en-us/cmudict-en-us.dict` in the pocketsphinx 5.1.1 wheel.
"""

import argparse
import random
import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ehtnn.creating.pronouncing import PHONES, Pronunciation, read_lexicon
from ehtnn.creating.pronouncing.letter_to_sound import LetterToSound
from ehtnn.creating.pronouncing.lexicon import AlignedLexicon

Entry = tuple[str, Pronunciation]
ROUNDS = 6
HELD_OUT = 2000
SOUNDS = (len(PHONES) + 1) ** 2


def align(entries: list[Entry]) -> list[list[str]]:
    """Give each letter none, one or two of its word's phones, by expectation-maximisation."""
    codes = {phone: code for code, phone in enumerate(PHONES, 1)}
    shapes = defaultdict(list)
    for index, (word, phones) in enumerate(entries):
        if len(phones) <= 2 * len(word):
            shapes[len(word), len(phones)].append(index)
    batches = []
    for indices in shapes.values():
        letters = np.array([list(entries[index][0].encode()) for index in indices])
        one = np.array([[codes[phone] for phone in entries[index][1]] for index in indices])
        sounds = (
            np.zeros((len(one), one.shape[1] + 1), int),
            one,
            one[:, :-1] * (len(PHONES) + 1) + one[:, 1:],
        )
        # For each number of phones taken: the graphone at (letter, word, first phone).
        batches.append([(letters.T[:, :, None] * SOUNDS + sound).astype(np.int32) for sound in sounds])

    weights = np.tile(np.where(np.arange(SOUNDS) > len(PHONES), 0.01, 1), 128)
    for _ in range(ROUNDS):
        counts = np.full(len(weights), 1e-6)
        for batch in batches:
            steps = [weights[graphones] for graphones in batch]
            forward = _lattice(steps, np.add)
            backward = _lattice([step[::-1, :, ::-1] for step in steps], np.add)[::-1, :, ::-1]
            for taken, (graphones, step) in enumerate(zip(batch, steps, strict=True)):
                share = (
                    forward[:-1, :, : step.shape[2]] * step * backward[1:, :, taken:] / forward[-1, :, -1:]
                )
                np.add.at(counts, graphones.ravel(), share.ravel())
        weights = counts / counts.sum()

    # An abbreviation with too many phones gives them all to its first letter.
    cuts = [[0] + [len(phones)] * len(word) for word, phones in entries]
    for indices, batch in zip(shapes.values(), batches, strict=True):
        steps = [weights[graphones] for graphones in batch]
        best, rows = _lattice(steps, np.maximum), np.arange(len(indices))
        ends = [np.full(len(indices), best.shape[2] - 1)]
        for letter in reversed(range(len(best) - 1)):
            arriving = np.zeros((3, *best.shape[1:]))
            for taken, step in enumerate(steps):
                arriving[taken, :, taken:] = best[letter, :, : step.shape[2]] * step[letter]
            ends.insert(0, ends[0] - arriving[:, rows, ends[0]].argmax(0))
        for index, cut in zip(indices, np.transpose(ends).tolist(), strict=True):
            cuts[index] = cut
    return [
        [" ".join((letter, *phones[cut[n] : cut[n + 1]])) for n, letter in enumerate(word)]
        for (word, phones), cut in zip(entries, cuts, strict=True)
    ]


def _lattice(steps: list[NDArray[Any]], combine: np.ufunc) -> NDArray[Any]:
    letters, words, places = steps[0].shape
    lattice = np.zeros((letters + 1, words, places))
    lattice[0, :, 0] = 1
    for letter in range(letters):
        for taken, step in enumerate(steps):
            into = lattice[letter + 1, :, taken:]
            combine(into, lattice[letter, :, : step.shape[2]] * step[letter], out=into)
    return lattice


def pack(aligned: list[list[str]]) -> tuple[list[str], NDArray[np.uint16]]:
    run = ["\n", *(graphone for entry in aligned for graphone in (*entry, "\n"))]
    codes = {graphone: code for code, (graphone, _) in enumerate(Counter(run).most_common())}
    assert codes["\n"] == 0
    return list(codes), np.array([codes[graphone] for graphone in run], np.uint16)


def edits(a: Pronunciation, b: Pronunciation) -> int:
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(row[j] + 1, above[j + 1] + 1, above[j] + (x != y)))
    return row[-1]


def measure(lexicon: dict[str, list[Pronunciation]], rules: LetterToSound, words: list[str]) -> str:
    errors = phones = wrong = missed = 0
    for word in words:
        guesses = rules.guess(word) or [()]
        distance, length = min((edits(guesses[0], truth), len(truth)) for truth in lexicon[word])
        errors, phones, wrong = errors + distance, phones + length, wrong + (distance > 0)
        missed += not set(guesses) & set(lexicon[word])
    return (
        f"{len(words)} held-out words: phone error rate {errors / phones:.1%}, "
        f"word error rate {wrong / len(words):.1%}, no guess right for {missed / len(words):.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dictionary")
    parser.add_argument("output")
    arguments = parser.parse_args()
    # Normalised text has no hyphens or dots, and no apostrophe at a word's edge.
    listed = read_lexicon(arguments.dictionary)
    lexicon = {word: listed[word] for word in sorted(listed) if re.fullmatch("[a-z]+('[a-z]+)*", word)}
    entries = [(word, phones) for word, variants in lexicon.items() for phones in variants]
    aligned = align(entries)
    graphones, tokens = pack(aligned)
    np.savez_compressed(arguments.output, graphones=np.array(graphones), tokens=tokens)

    held_out = set(random.Random(0).sample(list(lexicon), HELD_OUT))
    rest = [each for each, (word, _) in zip(aligned, entries, strict=True) if word not in held_out]
    print(measure(lexicon, LetterToSound(AlignedLexicon(*pack(rest))), sorted(held_out)))


if __name__ == "__main__":
    main()
