"""What is made of a GGUF, and the files that are refused."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import closing

import gguf
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import ByteLevel

from scripts.test_models.gguf import write_float32
from speechkit import SpeechKit
from speechkit.core.errors import SetupError
from speechkit.models.orpheus.on_llama_cpp.convert import (
    text_tokenizer,
    try_on_llama_cpp,
    write_speech_copy,
)
from speechkit.models.orpheus.on_llama_cpp.gguf_file import OrpheusGguf
from speechkit.models.orpheus.on_llama_cpp.speech_copy import (
    MODEL_FILE,
    NO_REPACKING,
    SpeechCopy,
    speech_copy,
)
from speechkit.models.orpheus.prompts import TextEncoder
from speechkit.models.orpheus.vocabulary import AUDIO_IDS, SPEECH_IDS


def with_tensors(tiny, folder, change):
    shutil.copytree(tiny, folder)
    change(tensors := load_file(tiny / "model.safetensors"))
    save_file(tensors, folder / "model.safetensors")
    return folder


def small_gguf(path, architecture="llama", rows=SPEECH_IDS.stop, tokens=(), **numbers):
    with closing(gguf.GGUFWriter(path, architecture)) as writer:
        for key, value in numbers.items():
            writer.add_uint16(key.replace("_", "."), value)
        writer.add_token_list(tokens)
        writer.add_tensor("token_embd.weight", np.ones((rows, 8), np.float32))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    return path


@pytest.mark.slow
def test_the_copy_has_the_head_s_speech_rows_and_the_whole_embedding(
    tiny_orpheus, text_encoder, tmp_path
):
    table = load_file(tiny_orpheus / "model.safetensors")["model.embed_tokens.weight"]
    untied = with_tensors(
        tiny_orpheus, tmp_path / "a", lambda t: t.update({"lm_head.weight": -table})
    )
    write_float32(untied, source := tmp_path / "untied.gguf")
    write_speech_copy(source, tmp_path)

    tensors = {t.name: t.data for t in gguf.GGUFReader(tmp_path / MODEL_FILE).tensors}
    assert "output.weight" not in tensors and "rope_freqs.weight" in tensors
    assert np.array_equal(tensors["token_embd.weight"], -table[SPEECH_IDS].float())
    ids = [5, 128000, SPEECH_IDS[-1]]
    assert np.array_equal(SpeechCopy(source, tmp_path).embed(ids), table[ids].float())
    typed = "Ẹ káàárọ̀ <custom_token_2> <|eot_id|> <pad_300>"
    assert TextEncoder(tmp_path)(typed) == text_encoder(typed)


@pytest.mark.slow
def test_a_real_vocabulary_s_merges_are_applied():
    path = hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json")
    theirs = Tokenizer.from_file(path)
    model = json.loads(theirs.to_str())["model"]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    tokens += set(ByteLevel.alphabet()) - set(tokens)
    ours = text_tokenizer("", tokens, [" ".join(pair) for pair in model["merges"]])
    text = "Sannu da zuwa, ɗan'uwa! Ẹ káàárọ̀ <|im_start|> unbelievably"
    theirs.encode_special_tokens = True
    assert ours.encode(text).ids == theirs.encode(text).ids
    pieces = ours.pre_tokenizer.pre_tokenize_str("I'LL pay 12345\n\n-now")
    assert [p for p, _ in pieces] == ["I", "'LL", "Ġpay", "Ġ", "123", "45", "ĊĊ", "-now"]


def test_a_tokenizer_that_would_drop_letters_is_refused():
    with pytest.raises(SetupError, match="lacks Orpheus's tokenizer"):
        text_tokenizer("a.gguf", sorted(ByteLevel.alphabet())[1:], ["a b"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"architecture": "qwen2"}, "not an Orpheus model: its architecture is 'qwen2'"),
        ({"rows": 128256}, "not an Orpheus model: its vocabulary is 128,256"),
        ({}, "its tokenizer is missing"),
        ({"split_count": 2}, "one of 2 pieces"),
        pytest.param(
            {"tokens": ["<|s_1|>"] * (AUDIO_IDS.start + 1)}, r"has '<\|s_1", marks=pytest.mark.slow
        ),
    ],
)
def test_another_model_is_refused(arguments, message, tmp_path):
    with pytest.raises(SetupError, match=message):
        OrpheusGguf(small_gguf(tmp_path / "a.gguf", **arguments))


def test_a_file_that_is_cut_anywhere_is_refused(tmp_path):
    whole = small_gguf(path := tmp_path / "a.gguf", rows=4, tokens=["a", "b"]).read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(SetupError, match=f"cut short or damaged: it has {length} bytes"):
            OrpheusGguf(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!doctype html>", "not a GGUF file: it starts with b'<!doctype"),
    ],
)
def test_what_a_failed_download_leaves_is_named(content, message, tmp_path):
    (path := tmp_path / "a.gguf").write_bytes(content)
    with pytest.raises(SetupError, match=message):
        OrpheusGguf(path)


@pytest.mark.full
def test_a_build_that_crashes_on_repacked_weights_runs_on_plain_ones(
    quantized_gguf, tmp_path, monkeypatch, caplog
):
    run = subprocess.run

    def crash_if_repacking(command, **options):
        if NO_REPACKING in command:
            return run(command, **options)
        return subprocess.CompletedProcess(command, -signal.SIGSEGV, b"", b"")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(subprocess, "run", crash_if_repacking)
    copy = speech_copy(quantized_gguf)
    assert "its plain ones are used" in caplog.text and str(copy.folder) in caplog.text
    with caplog.at_level("DEBUG"):
        try_on_llama_cpp(copy)
    assert set(re.findall(r"(\w+) model buffer size", caplog.text)) == {"CPU"}


@pytest.mark.full
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"llama.block_count": 0}, "a trial ended.*n_layer"),  # llama.cpp aborts.
        ({"llama.feed_forward_length": 64}, "cannot load.*ffn_gate.*shape"),
        ("nan", "weights are not numbers"),
        ("cut", "cut short"),
    ],
)
def test_a_faulty_file_is_an_error_and_leaves_nothing(
    changes, message, tiny_orpheus, tiny_gguf, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    path = tmp_path / "faulty.gguf"
    if changes == "cut":
        path.write_bytes(tiny_gguf.read_bytes()[:-1000])
    elif changes == "nan":
        spoil = lambda tensors: tensors["model.norm.weight"].fill_(np.nan)  # noqa: E731
        write_float32(with_tensors(tiny_orpheus, tmp_path / "a", spoil), path)
    else:
        write_float32(tiny_orpheus, path, changes)
    with SpeechKit(tts_model=path) as kit, pytest.raises(SetupError, match=message):
        kit.speak("Hello")
    assert not list(tmp_path.glob("cache/**/*.gguf"))


@pytest.mark.full
def test_the_copy_is_made_once_and_replaced_with_its_file(tiny_gguf, tmp_path):
    source = shutil.copyfile(tiny_gguf, tmp_path / "Ọ̀rọ̀ model.gguf")
    first = speech_copy(source).folder / MODEL_FILE
    made = first.stat().st_mtime_ns
    assert (speech_copy(source).folder / MODEL_FILE).stat().st_mtime_ns == made
    os.utime(source, (0, 0))
    second = speech_copy(source).folder / MODEL_FILE
    assert second.exists() and not first.exists()
    second.unlink()
    assert speech_copy(source).folder == second.parent and second.exists()
    source.unlink()
    speech_copy(tiny_gguf)
    assert not second.exists()
