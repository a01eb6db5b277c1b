"""The folder of parts from which a long command goes on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from speechkit.cli.console import console
from speechkit.core.settings import Settings
from speechkit.speak.journal import Journal


@contextmanager
def resumable(output: Path, settings: Settings, fresh: bool) -> Iterator[Journal]:
    with Journal(output.with_suffix(".parts"), settings, fresh) as journal:
        try:
            yield journal
        except BaseException:
            if journal.has_parts:
                console.print(f"To go on, run the same command{' without --fresh' * fresh}.")
            raise


def settle(journal: Journal, is_kept: bool, is_whole: bool) -> None:
    """Parts that are kept serve the next edition. The faulty ones go, to be tried again."""
    if journal.reused:
        console.print(f"Made {journal.made} parts, and took {journal.reused} from an earlier run.")
    if not is_kept:
        journal.drop_used()
        return
    if not is_whole:
        journal.drop_faulty()
    if journal.has_parts:
        console.print(f"The parts in {journal.folder} speed up a later run, and may be deleted.")
