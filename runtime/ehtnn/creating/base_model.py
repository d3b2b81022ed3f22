"""What `create` keeps of the model that it adds to."""

from typing import NamedTuple

from ehtnn.bundle.manifest import KeywordSettings
from ehtnn.bundle.reader import Source, open_bundle
from ehtnn.bundle.writer import zipped
from ehtnn.creating.assembling import Networks
from ehtnn.creating.pretrained import Pretrained
from ehtnn.errors import UsageError
from ehtnn.model import load
from ehtnn.spotting.spotter import Spotter


class Kept(NamedTuple):
    spotter: Spotter | None = None
    """Its phrases and sentences."""
    networks: Networks | None = None


def kept_of(source: Source, pretrained: Pretrained) -> Kept:
    """Raises `UsageError` for a model that cannot listen beside phrases on this trunk."""
    model = load(source)
    manifest, rate = model.manifest, pretrained.model.sample_rate
    with open_bundle(source) as bundle:
        if isinstance(manifest.proposer, KeywordSettings):
            (ours,) = pretrained.model.manifest.stages.values()
            if not {*manifest.stages[manifest.proposer.stage].files.values()} <= {*ours.files.values()}:
                raise UsageError(
                    "That model was made on another trunk. Give that one with --trunk, or make it anew."
                )
            base = bundle.base()
            return Kept(model.spotter, Networks(model.base.manifest, base) if model.base and base else None)
        if not manifest.can_be_base or manifest.sample_rate != rate:
            raise UsageError(
                f"Phrases can be added only to a model of spoken words, with one label column, at {rate} Hz. "
                "Make them a model of their own, and run both."
            )
        return Kept(networks=Networks(manifest, zipped(*bundle.whole(manifest, manifest.formats))))
