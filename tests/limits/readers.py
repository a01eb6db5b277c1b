"""The ways in that run under the caps. A child process cannot import a test's own module."""

from speechkit.cli.narration import Narration
from speechkit.core.options import SpeechOptions
from speechkit.core.settings import Settings
from speechkit.dub.script import read_script
from speechkit.formats.lexicons import read_lexicon


def narrated(path):
    """As `say --file` reads it: the words, the author and the warnings."""
    narration = Narration.read(None, path, None, SpeechOptions(), Settings())
    book = narration.source
    return " ".join(block.text for block in book.blocks()), book.tags.author, narration.warnings


def script(path):
    return [cue.text for cue in read_script(path, Settings()).cues]


def cover(path):
    narration = Narration.read(None, path, None, SpeechOptions(), Settings())
    return narration.tags(None, None, None).cover, narration.warnings


def lexicon(path):
    return read_lexicon(path).pairs
