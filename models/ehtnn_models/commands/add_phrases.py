"""Give the trained `commands` bundle its keyword search. Its CNNs still classify clips.

python add_phrases.py BUNDLE NEW_BUNDLE DATA... [--trunk FOLDER]
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ehtnn.bundle.reader import SHIPPED_TRUNK, open_bundle
from ehtnn.bundle.writer import write_bundle
from ehtnn.corpora import load_clips
from ehtnn.creating.assembling import assemble
from ehtnn.creating.pretrained import Pretrained
from ehtnn.creating.vocabulary import Vocabulary, fit_vocabulary
from ehtnn.spotting.spotter import flat
from ehtnn.tree import SILENCE, UNKNOWN


def main(bundle: Path, output: Path, data: list[Path], trunk: Path) -> None:
    with open_bundle(bundle) as opened:
        clips = opened.manifest
        stages = {name: stage for name, stage in clips.stages.items() if not stage.state}
        files = {x.path: opened.checked(x) for stage in stages.values() for x in stage.files.values()}
    recordings = defaultdict(list)
    for clip, samples in load_clips(data, clips.sample_rate)[0]:
        recordings[clip.label if clip.label in (*clips.event_labels, SILENCE) else UNKNOWN].append(samples)
    pretrained = Pretrained(trunk)
    nodes = fit_vocabulary(pretrained, Vocabulary(recordings=dict(recordings)))
    streams, more_files = assemble(pretrained, nodes, flat(clips.event_labels), {})
    manifest = replace(
        clips,
        frontends={**clips.frontends, **streams.frontends},
        stages={**stages, **streams.stages},
        proposer=streams.proposer,
        detector=streams.detector,
        self_test=replace(clips.self_test, posteriors=streams.self_test.posteriors),
        provenance={**clips.provenance, **streams.provenance},
    )
    write_bundle(manifest, files | more_files, output, as_zip=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--trunk", type=Path, default=SHIPPED_TRUNK)
    main(**vars(parser.parse_args()))
