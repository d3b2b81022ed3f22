"""A kitchen timer: say "set a timer for five minutes", or "cancel the timer". Ctrl-C ends it.

Run it with part of a microphone's name, or with nothing for the default one.
"""

import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer

import ehtnn

with TemporaryDirectory() as folder:
    made = ehtnn.create(sentences=Path(__file__).with_name("timer.yaml"), output=Path(folder) / "timer")
    model = ehtnn.load(made.bundle)

timer = None
with suppress(KeyboardInterrupt), model.listen(device=sys.argv[1] if sys.argv[1:] else None) as events:
    print('Say "set a timer for five minutes".', flush=True)
    for event in events:
        if timer:
            timer.cancel()
        if event.label == "StartTimer":
            seconds = 60 * int(event.columns.get("minutes", 0)) + int(event.columns.get("seconds", 0))
            timer = Timer(seconds, print, ["\aTime is up."], {"flush": True})
            timer.daemon = True
            timer.start()
            print(f"{seconds} seconds, starting now.", flush=True)
        else:
            print("Cancelled.", flush=True)
