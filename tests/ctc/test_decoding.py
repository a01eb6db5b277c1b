"""From labels to words, with vocabularies as real fine-tunes have them."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechkit.core.errors import SetupError
from speechkit.models.checkpoints.source import Model
from speechkit.models.ctc.checkpoint import CtcCheckpoint
from speechkit.models.ctc.chunks import CHUNK_SECONDS, chunk_spans
from speechkit.models.ctc.decoding import BestPath, best_path, decode, join_paths
from speechkit.models.ctc.languages import adapter_codes
from speechkit.models.ctc.vocabulary import CtcVocabulary
from speechkit.transcribe.abilities import find_language

FRAME = 0.02
LETTERS = {token: ord(token) for token in "abcdefghijklmnopqrstuvwxyz|.,_"}


def path_of(labels, probability=1.0):
    return BestPath(np.array(labels), np.full(len(labels), probability, np.float32))


def decoded(frames, probability=1.0):
    """`frames` has a character for each frame, and `_` is the blank."""
    path = path_of([*map(ord, frames)], probability)
    return decode(path, CtcVocabulary(LETTERS, "|", "_"), FRAME)


@pytest.mark.parametrize(
    ("tokenizer", "frames", "text"),
    [
        ({}, "<pad> H H <pad> I | | A L <pad> L", "hi all"),
        ({}, "ß A | İ", "ßa i"),
        ({}, "H i | A", "Hi A"),
        ({"do_lower_case": True}, "H i", "hi"),
        ({"pad_token": "[PAD]"}, "a [PAD] a [UNK] b | [UNK] | c </s>", "aab c"),
        ({"pad_token": {"content": "_"}}, "a _ a", "aa"),
        ({"pad_token": "<pad>"}, "<s> a <s> a <s>", "aa"),  # fairseq's blank is <s>.
        ({"word_delimiter_token": "<sp>"}, "a <sp> b |", "a b|"),
        ({"word_delimiter_token": "▁"}, "▁ka ri bu ▁sa na", "karibu sana"),
        ({}, "o \u0323 \u0300 r o \u0300 \u0323 | n \u0301", "\u1ecd\u0300r\u1ecd\u0300 \u0144"),
        ({}, "你 好 | a b", "你好 ab"),
        ({}, "<pad> | <pad>", ""),
    ],
)
def test_a_vocabulary_writes_what_its_tokenizer_means(tmp_path, tokenizer, frames, text):
    ids = {token: index for index, token in enumerate(dict.fromkeys(frames.split()))}
    files = {"config": {"model_type": "wav2vec2"}, "vocab": ids, "tokenizer_config": tokenizer}
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    vocabulary = CtcCheckpoint(Model(str(tmp_path))).vocabulary(None)
    added_token = len(ids) + 1
    segments = decode(path_of([*map(ids.get, frames.split()), added_token]), vocabulary, FRAME)
    assert "".join(segment.text for segment in segments).strip() == text


def test_words_have_their_own_times_and_probabilities():
    (segment,) = decoded("__no|go__________,_|", 0.5)
    assert [(w.text, w.start, w.end, w.probability) for w in segment.words] == [
        (" no", pytest.approx(0.04), pytest.approx(0.10), 0.25),
        (" go,", pytest.approx(0.10), pytest.approx(0.22), 0.125),
    ]
    assert (segment.start, segment.end) == (segment.words[0].start, segment.words[-1].end)


def test_segments_end_at_pauses_and_stops_and_are_never_long():
    frames = "a|b|" + "_" * 30 + "c.|d|"
    assert [segment.text for segment in decoded(frames)] == [" a b", " c.", " d"]
    first, second = decoded("word|" * 70 + "_" * 12 + "more|" * 60)
    assert (first.text, second.text) == (" word" * 70, " more" * 60)
    assert max(segment.end - segment.start for segment in decoded("word|" * 600)) <= 10


def test_the_best_path_has_softmax_s_probabilities():
    path = best_path(np.log(np.array([[1, 3], [9, 1]], np.float32)) + 500)
    assert path.labels.tolist() == [1, 0]
    assert path.probabilities == pytest.approx([0.75, 0.9], abs=1e-3)


@pytest.mark.parametrize(("left", "right"), [(49, 50), (50, 49)])
def test_a_letter_that_two_chunks_place_apart_is_written_once(left, right):
    """A seam in the middle, at frame 50 of the overlap, would double it or lose it."""
    first, second = np.zeros(300, int), np.zeros(300, int)
    first[200 + left] = second[right] = 7
    first[-3], second[2] = 8, 9  # Each writes nonsense where it cuts a word.
    labels = join_paths([path_of(first), path_of(second)], [0, 200]).labels
    assert len(labels) == 500 and labels[labels > 0].tolist() == [7]


def sound(*stretches, step=8):
    """Each stretch is a count of frames and their level."""
    levels = np.concatenate([np.full(frames * step, level) for frames, level in stretches])
    return (levels * (-1) ** np.arange(len(levels))).astype(np.float32)


@given(
    st.lists(
        st.tuples(st.integers(5, 1500), st.sampled_from([0, 0.01, 1])), min_size=1, max_size=9
    ),
    st.sampled_from([0.02, 0.04, 0.16]),
)
def test_chunks_cover_every_frame_once_joined(stretches, seconds):
    spans = chunk_spans(sound(*stretches), 8, seconds)
    labels = np.arange(sum(frames for frames, _ in stretches))
    assert all(end - first <= round(CHUNK_SECONDS / seconds) for first, end in spans)
    paths = [path_of(labels[first : end - 1]) for first, end in spans]  # A convolution loses one.
    assert np.array_equal(join_paths(paths, [first for first, _ in spans]).labels, labels[:-1])


def test_a_long_window_is_cut_in_its_pauses_and_elsewhere_overlaps():
    loud, pause, quiet = (300, 1), (20, 0), (1500, 0.01)
    assert chunk_spans(sound(loud, pause, loud), 8, FRAME) == [(0, 620)]
    spans = chunk_spans(sound(loud, pause, loud, quiet), 8, FRAME)
    assert spans == [(0, 312), (310, 1265), (1165, 2120)]


def test_mms_s_names_meet_our_codes():
    names = "yor hau ibo pcm swc swh eng ann anw azj-script_cyrillic azj-script_latin"
    codes = adapter_codes([*names.split(), "cmn-script_simplified", "cak-dialect_central"])
    assert codes == {
        **{"yo": "yor", "ha": "hau", "ig": "ibo", "pcm": "pcm", "sw": "swh", "en": "eng"},
        **{"anw": "anw", "az": "azj-script_latin", "zh": "cmn-script_simplified"},
        **{"cak": "cak-dialect_central", "swc": "swc"},
        "azj-script_cyrillic": "azj-script_cyrillic",
    }
    asked = ("Swahili", "swh", "swc", "pg", "yo-NG", "ann")
    found = [codes[find_language(each, codes)] for each in asked]
    assert found == ["swh", "swh", "swc", "pcm", "yor", "anw"]


def test_sherpa_s_tokens_may_be_a_space_or_a_line_separator(tmp_path):
    (file := tmp_path / "tokens.txt").write_bytes("<s> 0\r\n  1\r\n\u2028 2\na 3\n".encode())
    assert [*map(CtcVocabulary.from_lines(file).text, range(4))] == ["", " ", "\u2028", "a"]
    file.write_text("a\n")
    with pytest.raises(SetupError, match="a token, a space and an id"):
        CtcVocabulary.from_lines(file)
