"""Progress bars, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click


@contextmanager
def bars() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function of a stage, how much of it is done and its size. Each stage with work to do gets a bar."""
    with ExitStack() as stack:
        current: dict[str, Any] = {}

        def show(stage: str, done: int, total: int) -> None:
            if not total or not sys.stderr.isatty():
                return
            if stage not in current:
                stack.close()
                current.clear()
                bar = click.progressbar(length=total, label=stage, show_pos=True, file=sys.stderr)
                current[stage] = stack.enter_context(bar)
            current[stage].length = total
            current[stage].update(max(0, done - current[stage].pos))

        yield show
