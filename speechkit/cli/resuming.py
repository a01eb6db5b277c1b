"""The folder of parts from which a long command goes on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from speechkit.cli.console import console
from speechkit.kit import SpeechKit
from speechkit.runtime.fingerprints import Fingerprints
from speechkit.speak.journal import Journal


@contextmanager
def resumable(output: Path, kit: SpeechKit, fresh: bool, is_kept: bool) -> Iterator[Journal]:
    models = Fingerprints(kit.settings, kit.runtime.catalog.configured)
    with Journal(output.with_suffix(".parts"), models, fresh, is_kept) as journal:
        try:
            yield journal
        except BaseException:
            if journal.has_parts:
                change = " without --fresh" if fresh else ""
                console.print(f"To go on, run the same command{change}.")
            raise


def finish_journal(journal: Journal, is_whole: bool) -> None:
    """Parts that are kept speed up the next edition. Faulty ones go, to be tried again."""
    if journal.reused:
        console.print(f"Made {journal.made} parts, and took {journal.reused} from an earlier run.")
    if not journal.is_kept:
        journal.drop_temporary()
        return
    if not is_whole:
        journal.drop_faulty()
    if journal.has_parts:
        console.print(f"The parts in {journal.folder} speed up a later run, and may be deleted.")
