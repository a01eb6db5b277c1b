"""What commands tell the user. Only results go to standard output, which leaves that clean."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

EXIT_CUT = 3
"""The exit status when the output was written, but is not whole."""
EXIT_INTERRUPTED = 130

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
results_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        console.print(f"warning: {warning}", style="yellow")


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """A bar on a terminal, and a function that takes the share done, or None if unknown.

    Given a new label too, it starts a new bar.
    """
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    with Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        bar.add_task(label, total=None)

        def show(share: float | None, stage: str = label) -> None:
            if stage != (task := bar.tasks[0]).description:
                bar.remove_task(task.id)
                bar.add_task(stage, total=None)
            bar.update(bar.tasks[0].id, total=None if share is None else 1, completed=share)

        yield show


@contextmanager
def exclusive_output() -> Iterator[Callable[[bytes], None]]:
    """A function that writes to standard output. Whatever engines print there goes to stderr."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)

        def send(data: bytes) -> None:
            output.write(data)
            output.flush()

        try:
            yield send
        finally:
            sys.stdout.flush()
            os.dup2(output.fileno(), 1)
