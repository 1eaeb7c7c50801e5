"""What runs inside each measured process: `scenarios.py SIDE SCENARIO [ARGUMENT]` prints a JSON list of times.

The stub backend is the file `received` in the home, one line for each thing that reached it.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sides import HermesAgent, Ours, Side, Stub

Open = Callable[..., Side]


def receive(text: str, delay: float = 0.0) -> None:
    time.sleep(delay)
    with (Path(os.environ["HERMES_HOME"]) / "received").open("a") as file:
        file.write(text + "\n")


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def write(open_side: Open, provider_seconds: str = "0", gap_seconds: str = "0") -> list[float]:
    """Adds to a file of about 900 characters. Every text is new, so that no cache helps."""
    delay = float(provider_seconds)
    side = open_side(Stub(write=lambda text: time.sleep(delay) if text.startswith("The staging") else None))
    for number in range(12):
        side.tool(action="add", content=f"Service {number} is deployed from the main branch after the checks pass.")
    times = []
    for number in range(3 if delay else 200):
        time.sleep(float(gap_seconds))
        text = f"The staging database for project {number} is restored from the nightly backup on Mondays."
        times.append(timed(partial(side.tool, action="add", content=text)))
        side.tool(action="remove", old_text=text)
    return times


def prefetch(open_side: Open, providers: str = "1", seconds: str = "0") -> list[float]:
    delay = float(seconds)
    side = open_side(*[Stub(recall=lambda: time.sleep(delay) if delay else None)] * int(providers))
    questions = (f"Where do we deploy service {number}?" for number in range(10 if delay else 1000))
    return [timed(partial(side.prefetch, question)) for question in questions]


def outage(open_side: Open) -> list[float]:
    def mirror(text: str) -> None:
        if 67 <= written < 134:
            raise ConnectionError("503")
        receive(text)

    written = 0
    side = open_side(Stub(write=mirror))
    for written in range(200):
        side.tool(action="add", content=f"fact {written}")
    side.finish()
    return []


def turns_then_wait(open_side: Open) -> list[float]:
    side = open_side(Stub(turn=partial(receive, delay=0.05)))
    for number in range(200):
        side.end_turn(f"turn {number}")
    print("[]", flush=True)
    time.sleep(60)
    return []


def restart(open_side: Open) -> list[float]:
    open_side(Stub(turn=receive)).finish()
    return []


def hung_start(open_side: Open) -> list[float]:
    return [timed(partial(open_side, Stub(start=partial(time.sleep, 3600))))]


def one_of_many(open_side: Open, writer: str) -> list[float]:
    side = open_side(Stub(write=receive))
    for number in range(100):
        side.tool(action="add", content=f"writer {writer} fact {number}")
    side.finish()
    return []


if __name__ == "__main__":
    name, scenario, *arguments = sys.argv[1:]
    print(json.dumps(globals()[scenario](Ours if name == "ours" else HermesAgent, *arguments)))
