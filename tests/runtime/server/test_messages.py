"""The server's reader against the wyoming package's writer."""

from io import BytesIO
from itertools import groupby
from random import Random

import pytest
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import write_event
from wyoming.ping import Ping

from ehtnn.server.messages import MessageReader


def meaning(events):
    """What must not depend on how audio is cut into chunks."""
    runs = groupby(events, lambda x: (x.type, x.data.get("rate"), x.data.get("text")))
    return [(key, [*run]) for key, run in runs]


@pytest.mark.parametrize("read_size", [1, 7, 450, 5_000, 1 << 20])
def test_any_cut_of_the_bytes_gives_the_same_messages(read_size):
    random = Random(0)
    messages = [
        AudioStart(16_000, 2, 1),
        *(AudioChunk(16_000, 2, 1, random.randbytes(320), ms) for ms in range(950, 1_100, 10)),
        *(AudioChunk(48_000, 2, 1, random.randbytes(size)) for size in (320, 320, 3, 320)),
        Ping("café\n"),
        Ping("café\n"),
        AudioChunk(48_000, 2, 1, b'\n{"type": "ping"}\n', 5),
        AudioStop(),
    ]
    sent, wire = [message.event() for message in messages], BytesIO()
    for event in sent:
        write_event(event, wire)
    reader, content = MessageReader(), wire.getvalue()
    read = [x for at in range(0, len(content), read_size) for x in reader.feed(content[at : at + read_size])]

    for (key, ours), (expected_key, theirs) in zip(meaning(read), meaning(sent), strict=True):
        assert (key, ours[0].data) == (expected_key, theirs[0].data)
        assert b"".join(x.payload for x in ours) == b"".join(x.payload or b"" for x in theirs)
        assert key[0] == "audio-chunk" or len(ours) == len(theirs)
    assert read_size < 5_000 or len(read) < len(sent) - 10
