"""A stopwatch that is worked by voice: say "go", "stop", or "off" to end the program.

Run it with part of a microphone's name, or with nothing for the default one.
"""

import sys

import ehtnn

model = ehtnn.load("commands")
started = None

with model.listen(device=sys.argv[1] if sys.argv[1:] else None) as events:
    print("Say go, stop or off.", flush=True)
    for event in events:
        if event.label == "go":
            started = event.end
            print("Running.", flush=True)
        elif event.label == "stop" and started is not None:
            print(f"{event.start - started:.1f} seconds", flush=True)
            started = None
        elif event.label == "off":
            break
