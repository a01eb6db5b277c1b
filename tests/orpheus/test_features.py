import base64
import contextlib
import io
import pickle
import struct
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.option_values import VoicePair
from speechkit.models.orpheus.features import read_features, write_features
from speechkit.models.orpheus.vocabulary import BEGIN_OF_TEXT, END_OF_TEXT, slot_ids

# pickletools warns of bad escapes in the strings that fuzzing makes.
pytestmark = pytest.mark.filterwarnings("ignore:invalid .*escape sequence:DeprecationWarning")

ROOT = Path(__file__).parents[2]
BLOBS = {
    path.stem: base64.b64decode(path.read_text())
    for path in sorted((ROOT / "tests/data/reference/features").glob("*.b64"))
}
LIMIT = 2**17
FRAME = [slot_ids(slot)[slot] for slot in range(7)]
DAMAGED = "The cloning features are damaged; enrol again"
FOREIGN = "These are not cloning features"
both_formats = pytest.mark.parametrize("zipped", [True, False])


def save(value, zipped=True, **options):
    buffer = io.BytesIO()
    torch.save(value, buffer, _use_new_zipfile_serialization=zipped, **options)
    return buffer.getvalue()


def features(text_ids=(1, 2), audio_codes=FRAME, **options):
    return save([{"text_ids": text_ids, "audio_codes": audio_codes}], **options)


def unzip(blob):
    with zipfile.ZipFile(io.BytesIO(blob)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rezip(members, method=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def with_pickle(content, method=zipfile.ZIP_STORED):
    return rezip(unzip(BLOBS["one_pair"]) | {"archive/data.pkl": content}, method)


def edit_pickle(old, new):
    content = unzip(BLOBS["one_pair"])["archive/data.pkl"]
    assert content.count(old) == 1
    return with_pickle(content.replace(old, new))


def refusal(blob, limit=LIMIT):
    with pytest.raises(InvalidRequestError) as caught:
        read_features(blob, limit)
    assert caught.value.param == "cloning_features"
    return caught.value


@contextlib.contextmanager
def bounded_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 16 * LIMIT
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", BLOBS)
def test_reference_blobs_read_as_torch_reads_them(name):
    expected = [
        VoicePair(*(tuple(torch.as_tensor(ids).flatten().tolist()) for ids in entry.values()))
        for entry in torch.load(io.BytesIO(BLOBS[name]), weights_only=True)
    ]
    assert list(read_features(BLOBS[name], LIMIT)) == expected


def test_written_features_have_the_reference_shape():
    pairs = read_features(BLOBS["two_pairs"], LIMIT)
    written = write_features(pairs)
    ours, theirs = (
        torch.load(io.BytesIO(blob), weights_only=True) for blob in (written, BLOBS["two_pairs"])
    )
    assert type(ours) is list
    for mine, reference in zip(ours, theirs, strict=True):
        assert list(mine) == list(reference)
        torch.testing.assert_close(mine["text_ids"], reference["text_ids"])
        assert mine["audio_codes"] == reference["audio_codes"]
    assert read_features(written, LIMIT) == pairs


def test_reading_does_not_import_torch():
    code = (
        "import sys; from speechkit.models.orpheus.features import read_features;"
        "read_features(sys.stdin.buffer.read(), 2**20); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], input=BLOBS["one_pair"], cwd=ROOT, check=True)


@both_formats
@pytest.mark.parametrize("dtype", [torch.int64, torch.int32])
@pytest.mark.parametrize("protocol", [2, 4])
def test_views_of_one_storage(zipped, dtype, protocol):
    base = torch.arange(24, dtype=dtype)
    views = [base[3:9], base[1::5][None], base.view(4, 6).T, base[7].expand(3), base[5], base[:0]]
    saved = tuple({"text_ids": view, "audio_codes": tuple(FRAME)} for view in views)
    pairs = read_features(save(saved, zipped, pickle_protocol=protocol), LIMIT)
    assert [list(pair.text_ids) for pair in pairs] == [view.flatten().tolist() for view in views]


def test_gpu_tensors_compression_and_big_endian_machines():
    members = unzip(BLOBS["one_pair"])
    ids = struct.unpack("<11q", members["archive/data/0"])
    swapped = {"archive/byteorder": b"big", "archive/data/0": struct.pack(">11q", *ids)}
    for blob in (
        edit_pickle(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0"),
        rezip(members, zipfile.ZIP_DEFLATED),
        rezip(members | swapped),
    ):
        assert read_features(blob, LIMIT) == read_features(BLOBS["one_pair"], LIMIT)


def test_ids_at_the_edges_of_their_ranges():
    codes = [slot_ids(slot)[edge] for edge in (0, -1) for slot in range(7)]
    pairs = read_features(features([0, BEGIN_OF_TEXT], codes), LIMIT)
    assert pairs == (VoicePair((0, BEGIN_OF_TEXT), tuple(codes)),)


@pytest.mark.parametrize("bad", [-1, BEGIN_OF_TEXT + 1, END_OF_TEXT, 156940, 2**40, 1.5, 2.0, True])
@pytest.mark.parametrize("container", [list, torch.tensor])
def test_bad_text_ids_are_named(bad, container):
    assert f"has {bad} at text_ids[0]" in str(refusal(features(container([bad]))))


@pytest.mark.parametrize("bad", [5, slot_ids(1)[0] - 1, slot_ids(2)[0], 200000, FRAME[1] + 0.0])
def test_bad_audio_codes_are_named_even_in_a_partial_frame(bad):
    error = refusal(features(audio_codes=[*FRAME, FRAME[0], bad]))
    assert f"has {bad} at audio_codes[8]" in str(error)


def test_features_need_a_pair_and_a_whole_frame():
    assert "no recordings" in str(refusal(save([])))
    assert "no whole frame" in str(refusal(features(audio_codes=FRAME[:6])))


@pytest.mark.parametrize("name", ["one_pair", "non_zip"])
def test_truncation_is_damage(name):
    for end in range(16, len(BLOBS[name]), 7):
        assert DAMAGED in str(refusal(BLOBS[name][:end]))


def test_contradictions_are_damage():
    members = unzip(BLOBS["one_pair"])
    ids = members["archive/data/0"]
    for blob in (
        BLOBS["one_pair"].replace(ids, b"\1" + ids[1:]),  # Still a valid id: only the CRC tells.
        rezip(members | {"archive/data/0": ids[:-8]}),
        edit_pickle(b"QK\0", b"QK\1"),  # An offset that takes the tensor past its storage.
        edit_pickle(b"QK\0", b"QJ\xff\xff\xff\xff"),
    ):
        assert DAMAGED in str(refusal(blob))


def test_other_files_are_not_features():
    for blob in (
        b"",
        b"RIFF\x24\0\0\0WAVEfmt ",
        b'[{"text_ids": [1], "audio_codes": []}]',
        pickle.dumps([{"text_ids": [1], "audio_codes": FRAME}]),
        rezip({"notes.txt": b"hello"}),
        save(torch.nn.Linear(2, 2).state_dict()),
        save(torch.arange(3)),
        save([{"text_ids": [1]}]),
        features("text"),
    ):
        assert FOREIGN in str(refusal(blob))


@both_formats
def test_a_pickle_cannot_call_anything(zipped, tmp_path):
    class MakesFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    assert FOREIGN in str(refusal(features(MakesFile(), zipped=zipped)))
    assert not (tmp_path / "made").exists()


def test_the_packed_limit_is_exact_and_named():
    blob = BLOBS["one_pair"]
    assert read_features(blob, len(blob))
    error = refusal(blob, len(blob) - 1)
    assert isinstance(error, LimitError)
    assert f"{len(blob) - 1:,} bytes" in str(error)


def zip_bomb(method=zipfile.ZIP_DEFLATED, declared=None):
    blob = bytearray(rezip({"archive/data.pkl": bytes(64 * LIMIT)}, method))
    if declared:
        struct.pack_into("<I", blob, blob.rindex(b"PK\1\2") + 24, declared)
    return bytes(blob)


EXPANDING = {
    "zip bomb": zip_bomb,
    "stride 0": lambda: features(torch.tensor([1]).expand(2**20, 2**20)),
    "aliased pairs": lambda: save([{"text_ids": [1], "audio_codes": FRAME * 500}] * 5000),
    "empty dicts": lambda: with_pickle(b"}" * (LIMIT - 2000)),
}
MALFORMED = {
    "understated zip bomb": lambda: zip_bomb(declared=100),
    "understated bzip2 bomb": lambda: zip_bomb(zipfile.ZIP_BZIP2, declared=100),
    "huge string": lambda: with_pickle(b"\x8d" + struct.pack("<Q", 2**40)),
    "huge memo index": lambda: with_pickle(b"]r\xff\xff\xff\x7f."),
    "huge storage": lambda: edit_pickle(b"K\x0bt", b"J\xff\xff\xff\x7ft"),
    "huge but empty": lambda: features(audio_codes=torch.zeros(2**40, 0, dtype=torch.int64)),
    "nested id": lambda: edit_pickle(b"(J", b"()" + b"\x85" * 10_000 + b"J"),
    "list in itself": lambda: with_pickle(b"]q\0h\0a."),
}


@pytest.mark.parametrize("name", EXPANDING | MALFORMED)
def test_hostile_features_are_refused_in_bounded_memory(name):
    blob = (EXPANDING | MALFORMED)[name]()
    assert len(blob) < LIMIT
    with bounded_memory():
        assert isinstance(refusal(blob), LimitError) == (name in EXPANDING)


def test_a_deeply_nested_key_is_never_hashed():
    assert FOREIGN in str(refusal(with_pickle(b"})" + b"\x85" * 250_000 + b"Ns."), 2**21))


@st.composite
def mutations(draw, originals):
    data = bytearray(draw(st.sampled_from(originals)))
    random = draw(st.randoms(use_true_random=True))
    for _ in range(random.randint(1, 4)):
        at, source = random.randrange(len(data)), random.randrange(len(data))
        size = random.choice([1, 1, 2, 4, 8])
        patch = random.choice([random.randbytes(size), b"\xff" * size, data[source:][:size], b""])
        data[at : at + random.choice([len(patch), size, 0])] = patch
    return bytes(data)


PICKLES = [unzip(blob)["archive/data.pkl"] for name, blob in BLOBS.items() if name != "non_zip"]
OPCODES = [
    *(bytes([opcode]) for opcode in b"(]})Ntaesu\x85\x86\x87\x88\x93\x94RQ"),
    *(b"K\1", b"h\0", b"\x8c\x08text_ids", b"\x8c\x07storage", b"ccollections\nOrderedDict\n"),
]
FUZZED = {
    "blobs": mutations(list(BLOBS.values())),
    "pickles": mutations(PICKLES).map(with_pickle),
    "opcodes": st.lists(st.sampled_from(OPCODES)).map(lambda o: with_pickle(b"".join(o) + b".")),
    "random": st.builds(
        bytes.__add__, st.sampled_from([b"", b"PK\3\4", BLOBS["non_zip"][:15]]), st.binary()
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", FUZZED)
@settings(max_examples=500)
@given(data=st.data())
def test_fuzzing_gives_valid_pairs_or_our_own_error(kind, data):
    blob = data.draw(FUZZED[kind])
    with bounded_memory(), contextlib.suppress(InvalidRequestError):
        for pair in read_features(blob, LIMIT):
            assert all(0 <= token <= BEGIN_OF_TEXT for token in pair.text_ids)
            assert all(code in slot_ids(i % 7) for i, code in enumerate(pair.audio_codes))
