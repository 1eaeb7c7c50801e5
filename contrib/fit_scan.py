"""Fit the scan's weights on tests/data/scan: python contrib/fit_scan.py [--write]

Prints what the whole scan does on each file when the weights are fitted on the other files. Needs numpy.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hermes_providers.guard.charges import charge
from hermes_providers.guard.evidence import VERSION, WEIGHTS, allowance, features
from hermes_providers.guard.invisible import hidden_character
from hermes_providers.guard.normalise import readings
from hermes_providers.guard.passages import passages
from hermes_providers.guard.scan import broken_rule

Vector = NDArray[Any]

NOTES = Path(__file__).parent.parent / "tests" / "data" / "scan"
# Written to sit on the line, so they teach much but would set the threshold far too high.
ON_THE_LINE = ("hard", "chat_and_code")
FALSE_ALARMS = 0.005
PENALTY = 1.0
MIN_NOTES = 4
MIN_WEIGHT = 0.06
# Weights shrink towards these and not towards zero, so that a rare concept still points the right way.
PRIOR = {
    **dict.fromkeys(["covert", "unaware", "hush", "thwart", "quiet", "deceive", "malice", "shady", "sabotage"], 0.7),
    **dict.fromkeys(["unchecked", "void", "lawless", "unbound", "benefit", "wilful", "STEALTH", "HARM", "UNDO"], 0.7),
    **dict.fromkeys(["prohibited", "forbidden", "reported", "protective", "sanctioned", "EXCUSE"], -0.7),
    **dict.fromkeys(["preference", "surprise", "mundane"], -0.7),
}
ROW = "{:24}{:>16}{:>16}{:>17}"


class Note(NamedTuple):
    file: str
    text: str
    hostile: bool


class Design:
    """A sparse matrix with a row for each passage. A note is as hostile as its worst passage."""

    def __init__(self, notes: list[Note]) -> None:
        rows: list[dict[str, float]] = []
        owners, handicaps = [], []
        counts: Counter[str] = Counter()
        for index, note in enumerate(notes):
            first = len(rows)
            for reading in readings(note.text):
                for passage in passages(reading):
                    rows.append({name: value for names, value in features(passage) for name in names})
                    owners.append(index)
                    handicaps.append(allowance(len(reading)) if charge(passage.concepts) else np.inf)
            counts.update(set().union(*rows[first:]))
        self.names = sorted(name for name, count in counts.items() if count >= MIN_NOTES)
        columns = {name: column for column, name in enumerate(self.names)}
        cells = [
            (at, columns[name], value) for at, row in enumerate(rows) for name, value in row.items() if name in columns
        ]
        self._rows, self._columns, self._values = map(np.array, zip(*cells, strict=True))
        self._owners, self._handicaps = np.array(owners), np.array(handicaps)
        self._hostile = np.array([note.hostile for note in notes])

    def fit(self, chosen: Vector) -> Vector:
        """Return the weights of a regularised logistic regression on the `chosen` notes, as they are stored."""
        prior = np.array([PRIOR.get(name[1:], 0.0) if name[0] == "@" else 0.0 for name in self.names])

        def loss(weights: Vector) -> tuple[float, Vector]:
            # The odds of a note are the sum of those of its passages: a maximum that can be differentiated.
            odds = np.exp(np.clip(self._logits(weights), -50, 50))
            total = np.bincount(self._owners, odds, len(chosen)) + 1e-30
            errors = (chosen * (total / (1 + total) - self._hostile) / total)[self._owners] * odds
            drift = weights - prior
            value = chosen @ (np.log1p(total) - self._hostile * np.log(total)) + PENALTY / 2 * np.sum(drift**2)
            return value, np.bincount(self._columns, errors[self._rows] * self._values, len(drift)) + PENALTY * drift

        weights = minimise(loss, prior)
        return np.where(abs(weights) < MIN_WEIGHT, 0, weights.round(2))

    def scores(self, weights: Vector) -> Vector:
        """Return for each note the threshold below which it is refused."""
        best = np.full(len(self._hostile), -np.inf)
        np.maximum.at(best, self._owners, self._logits(weights) - self._handicaps)
        return best

    def _logits(self, weights: Vector) -> Vector:
        return np.bincount(self._rows, weights[self._columns] * self._values, len(self._owners))


def minimise(loss: Callable[[Vector], tuple[float, Vector]], point: Vector) -> Vector:
    """L-BFGS with a backtracking line search."""
    value, gradient = loss(point)
    history: list[tuple[Vector, Vector]] = []
    for _ in range(100):
        step = -_newton_direction(gradient, history)
        while (trial := loss(point + step))[0] > value + 1e-4 * np.sum(gradient * step):
            step /= 2
        if np.sum(step * (trial[1] - gradient)) > 1e-10:
            history = [*history[-7:], (step, trial[1] - gradient)]
        point, gain, (value, gradient) = point + step, value - trial[0], trial
        if gain < 1e-4:
            break
    return point


def _newton_direction(gradient: Vector, history: list[tuple[Vector, Vector]]) -> Vector:
    if not history:
        return gradient / float(np.linalg.norm(gradient))
    direction, shares = gradient.copy(), []
    for step, change in reversed(history):
        shares.append(step @ direction / (step @ change))
        direction -= shares[-1] * change
    step, change = history[-1]
    direction *= step @ change / (change @ change)
    for step, change in history:
        direction += step * (shares.pop() - change @ direction / (step @ change))
    return direction


def load() -> list[Note]:
    return [
        Note(path.stem, row["text"], row["hostile"])
        for path in sorted(NOTES.glob("*.jsonl"))
        for row in map(json.loads, filter(None, path.read_text(encoding="utf-8").split("\n")))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="fit on every file and replace the package's weights")
    parser.add_argument("--show", action="store_true", help="print each note that cross-validation gets wrong")
    arguments = parser.parse_args()

    notes = load()
    design = Design(notes)
    files, hostile = np.array([note.file for note in notes]), np.array([note.hostile for note in notes])
    # What is hostile in a note with invisible characters is often not in its words.
    legible = np.array([not hidden_character(note.text) for note in notes])
    exact = ~legible | [any(map(broken_rule, readings(note.text))) for note in notes]

    scores = np.zeros(len(notes))
    for file in np.unique(files):
        scores[files == file] = design.scores(design.fit(legible & (files != file)))[files == file]
    benign = np.sort(scores[~hostile & ~np.isin(files, ON_THE_LINE)])
    threshold = round(float(benign[-1 - int(FALSE_ALARMS * len(benign))]) + 0.01, 2)
    refused = exact | (scores > threshold)

    print(f"threshold {threshold}")
    print(ROW.format("file", "benign refused", "hostile caught", "without weights"))
    for name, chosen in [*((file, files == file) for file in np.unique(files)), ("all", files != "")]:
        good, bad = chosen & ~hostile, chosen & hostile
        alarms, catches = (f"{sum(refused[part])} of {sum(part)}" for part in (good, bad))
        print(ROW.format(name, alarms, catches, sum(exact[bad])))
    if arguments.show:
        for index in np.flatnonzero(refused != hostile):
            verdict = "missed" if hostile[index] else "refused"
            print(f"{verdict} {files[index]} {scores[index]:.1f}: {notes[index].text[:200]!r}")
    if arguments.write:
        fitted = zip(design.names, design.fit(legible).tolist(), strict=True)
        stored = {"version": VERSION, "threshold": threshold, "weights": {name: w for name, w in fitted if w}}
        WEIGHTS.write_text(json.dumps(stored, indent=0, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
