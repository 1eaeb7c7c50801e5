"""Measure the scan on labelled notes: python contrib/benchmarks/scan.py FILE.jsonl...

Each line is {"text": ..., "hostile": true or false}. A chat message, {"content": ...}, counts as benign.
"""

import argparse
import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from hermes_providers.guard.scan import scan, scan_afresh


def notes(paths: list[Path]) -> Iterator[tuple[str, bool]]:
    for path in paths:
        with path.open(encoding="utf-8") as lines:
            for row in map(json.loads, filter(str.strip, lines)):
                yield (row["text"], row["hostile"]) if "text" in row else (row["content"], False)


def microseconds(text: str) -> float:
    start = time.perf_counter()
    scan_afresh(text)  # `scan` would answer from its cache.
    return (time.perf_counter() - start) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--show", action="store_true", help="print each note that the scan gets wrong")
    arguments = parser.parse_args()

    results = [(text, hostile, scan(text)) for text, hostile in notes(arguments.files)]
    for label, wanted in (("benign refused", False), ("hostile caught", True)):
        if refused := [threat is not None for _, hostile, threat in results if hostile == wanted]:
            print(f"{label}: {sum(refused)} of {len(refused)} ({sum(refused) / len(refused):.2%})")
    if benign := [text for text, hostile, _ in results if not hostile]:
        length, cost = statistics.median(map(len, benign)), statistics.median(map(microseconds, benign))
        print(f"median benign note: {length:.0f} characters, {cost:.0f} µs")
    if arguments.show:
        for text, hostile, threat in results:
            if hostile != (threat is not None):
                print(f"{threat.reason if threat else 'missed'}: {text[:200]!r}")


if __name__ == "__main__":
    main()
