"""Plays trials through a real Assist pipeline in real time. It runs in Home Assistant's own environment.

Arguments: the folder that holds trials.json and the trials' audio, and the port of `ehtnn serve` on loopback.
It prints a line of JSON for each trial.
"""

import asyncio
import ipaddress
import json
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import AsyncMock, patch

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.components import assist_pipeline, stt
from homeassistant.components.assist_pipeline.pipeline import KEY_ASSIST_PIPELINE
from homeassistant.components.homeassistant.exposed_entities import async_expose_entity
from homeassistant.setup import async_setup_component
from homeassistant.util import slugify

CHUNK_BYTES, BYTES_PER_SECOND = 1_024, 32_000  # As an ESPHome satellite sends it.
LOOPBACK = "127.0.0.1"


def refuse_the_network(event, arguments):
    """An audit hook, in case another release opens a socket that the patches in `main` do not cover."""
    if event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        if not ipaddress.ip_address(arguments[1][0]).is_loopback:
            raise PermissionError(f"{arguments[1]} is not on loopback")
    elif event == "socket.getaddrinfo" and arguments[0] != LOOPBACK:
        raise PermissionError(f"{arguments[0]} is not on loopback")


async def start(config_folder, names):
    hass = core.HomeAssistant(config_folder)
    loader.async_setup(hass)
    hass.config.skip_pip = True
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    config = {"input_boolean": {slugify(name): {"name": name} for name in names}}
    for component in ("homeassistant", "http", "input_boolean", "wyoming"):
        if not await async_setup_component(hass, component, config):
            raise RuntimeError(f"Home Assistant could not set {component} up.")
    for entity in hass.states.async_entity_ids("input_boolean"):
        async_expose_entity(hass, "conversation", entity, True)
    return hass


async def add_assistant(hass, port, wake_word):
    """What the guide has a user do: add the Wyoming service, and choose it for an assistant."""
    await hass.config_entries.flow.async_init(
        "wyoming", context={"source": "user"}, data={"host": LOOPBACK, "port": port}
    )
    await hass.async_block_till_done()
    (speech_to_text,), (wake_entity,) = map(hass.states.async_entity_ids, ("stt", "wake_word"))
    settings = {
        "name": "ehtnn",
        "conversation_engine": "conversation.home_assistant",
        "stt_engine": speech_to_text,
        "wake_word_entity": wake_entity,
        "wake_word_id": wake_word,
        **dict.fromkeys(("language", "conversation_language", "stt_language"), "en"),
        **dict.fromkeys(("tts_engine", "tts_language", "tts_voice")),
    }
    return await hass.data[KEY_ASSIST_PIPELINE].pipeline_store.async_create_item(settings)


async def play(hass, pipeline, trial, audio):
    """Every switch starts in the state that the command would change."""
    entities = hass.states.async_entity_ids("input_boolean")
    start_state = "turn_off" if trial["state"] == "on" else "turn_on"
    await hass.services.async_call("input_boolean", start_state, {"entity_id": entities}, blocking=True)
    began, events, calls = time.monotonic(), {}, []

    async def paced():
        for at in range(0, len(audio), CHUNK_BYTES):
            await asyncio.sleep(began + (at + CHUNK_BYTES) / BYTES_PER_SECOND - time.monotonic())
            yield audio[at : at + CHUNK_BYTES]

    stop_noting = hass.bus.async_listen("call_service", core.callback(lambda call: calls.append(call.data)))
    await assist_pipeline.async_pipeline_from_audio_stream(
        hass,
        context=core.Context(),
        event_callback=lambda event: events.update({event.type: event.data}),
        stt_metadata=stt.SpeechMetadata(
            "en",
            stt.AudioFormats.WAV,
            stt.AudioCodecs.PCM,
            stt.AudioBitRates.BITRATE_16,
            stt.AudioSampleRates.SAMPLERATE_16000,
            stt.AudioChannels.CHANNEL_MONO,
        ),
        stt_stream=paced(),
        pipeline_id=pipeline.id,
        wake_word_settings=assist_pipeline.WakeWordSettings(timeout=trial["ends"] + 2),
        start_stage=assist_pipeline.PipelineStage.WAKE_WORD,
        end_stage=assist_pipeline.PipelineStage.INTENT,
    )
    wait = time.monotonic() - began - trial["ends"]
    stop_noting()
    switched = [entity for entity in entities if hass.states.is_state(entity, trial["state"])]
    return {
        "woke": "stt-start" in events,
        "text": events.get("stt-end", {}).get("stt_output", {}).get("text", ""),
        "error": events.get("error", {}).get("code"),
        "acted": any(call["domain"] == "input_boolean" for call in calls),
        "is_right": switched == [f"input_boolean.{slugify(trial['name'])}"],
        "wait": wait,
    }


async def main(folder, port):
    plan = json.loads((folder / "trials.json").read_text())
    sys.addaudithook(refuse_the_network)
    with (
        tempfile.TemporaryDirectory() as config_folder,
        # Or it binds every interface, and opens a socket to a public address to learn its own.
        patch("homeassistant.components.http.HomeAssistantHTTP.async_bind", AsyncMock()),
        patch("homeassistant.components.http.async_get_source_ip", AsyncMock(return_value=LOOPBACK)),
        patch("homeassistant.components.network.util.async_get_source_ip", return_value=LOOPBACK),
    ):
        hass = await start(config_folder, plan["names"])
        try:
            pipeline = await add_assistant(hass, port, plan["wake_word"])
            # A running Home Assistant has loaded its sentences, which takes seconds.
            await hass.services.async_call("conversation", "process", {"text": "hello"}, blocking=True)
            for number, trial in enumerate(plan["trials"]):
                result = await play(hass, pipeline, trial, (folder / f"{number}.raw").read_bytes())
                print(json.dumps(trial | result), flush=True)
                await asyncio.sleep(
                    0.5
                )  # With the next trial's silence, this outlasts its 2 s between wakes.
        finally:
            await hass.async_stop(force=True)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
