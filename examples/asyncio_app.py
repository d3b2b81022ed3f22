"""An asyncio program that listens while it does other work: "up" and "down" dim a lamp, and "off" ends it.

Run it with part of a microphone's name, or with nothing for the default one.
"""

import asyncio
import sys

import ehtnn


async def fade(start: int, target: int) -> None:
    """Stands for anything slow, such as a call to a real lamp."""
    await asyncio.sleep(0.5)
    print(f"brightness {start} -> {target}", flush=True)


async def main(device: str | None) -> None:
    model, brightness = ehtnn.load("commands"), 50
    async with model.listen(device=device) as events, asyncio.TaskGroup() as fades:
        async for event in events:
            if event.label == "off":
                break
            if step := {"up": 25, "down": -25}.get(event.label):
                before, brightness = brightness, min(100, max(0, brightness + step))
                fades.create_task(fade(before, brightness))


asyncio.run(main(sys.argv[1] if sys.argv[1:] else None))
