"""Other families' folders, without weights: the configs and the tokenizers that vLLM reads."""

import base64
import json

from scripts.test_models.qwen3_asr import make_tokenizer

CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"
    "<|im_start|>assistant\n"
)
MEL = {"num_mel_bins": 128, "hop_length": 160, "window_size": 400}
VOXTRAL_PARAMS = {
    "dim": 128,
    "n_layers": 2,
    "head_dim": 32,
    "hidden_dim": 128,
    "n_heads": 4,
    "n_kv_heads": 2,
    "rope_theta": 1e8,
    "norm_eps": 1e-5,
    "vocab_size": 356,
    "max_position_embeddings": 32768,
    "multimodal": {
        "whisper_model_args": {
            "encoder_args": {
                "dim": 64,
                "n_layers": 1,
                "head_dim": 32,
                "hidden_dim": 64,
                "n_heads": 2,
                "vocab_size": 356,
                "max_source_positions": 1500,
                "audio_encoding_args": {"sampling_rate": 16000, **MEL},
            },
            "downsample_args": {"downsample_factor": 4},
        }
    },
}


def write_json(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def byte_ranks():
    return [(base64.b64encode(bytes([byte])).decode(), byte) for byte in range(256)]


def write_voxtral(folder, realtime=False):
    """In Mistral's format, which has no config.json."""
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    names = [token["token_str"].value for token in Tekkenizer.DEPRECATED_SPECIAL_TOKENS]
    names += ["[AUDIO]", "[BEGIN_AUDIO]", "[TRANSCRIBE]", "[STREAMING_PAD]", "[STREAMING_WORD]"]
    audio = {"sampling_rate": 16000, "frame_rate": 12.5, "audio_encoding_config": MEL}
    streaming = {
        "transcription_format": "streaming",
        "transcription_delay_ms": 480,
        "streaming_look_ahead_ms": 2.5,
        "streaming_look_back_ms": 52.5,
        "streaming_n_left_pad_tokens": 32,
    }
    tekken = {
        "config": {
            "pattern": r"\s*\S+|\s+",
            "default_vocab_size": 356,
            "default_num_special_tokens": 100,
            "version": "v7",
        },
        "vocab": [{"rank": n, "token_bytes": data, "token_str": None} for data, n in byte_ranks()],
        "special_tokens": [
            {"rank": rank, "token_str": name, "is_control": True} for rank, name in enumerate(names)
        ],
        "audio": audio | (streaming if realtime else {"chunk_length_s": 30.0}),
    }
    write_json(folder, {"params.json": VOXTRAL_PARAMS, "tekken.json": tekken})
    (folder / "consolidated.safetensors").touch()
    return folder


def write_tiktoken(folder):
    """Kimi-Audio's tokenizer."""
    names = ["im_media_begin", "im_media_end", "im_kimia_text_blank", "im_msg_end"]
    names += ["im_kimia_user_msg_start", "im_kimia_assistant_msg_start"]
    ids = (151661, 151663, 151666, 151645, 151670, 151671)
    added = {n: {"content": f"<|{name}|>"} for n, name in zip(ids, names, strict=True)}
    write_json(folder, {"tokenizer_config.json": {"added_tokens_decoder": added}})
    (folder / "tiktoken.model").write_text("\n".join(f"{data} {n}" for data, n in byte_ranks()))
    return folder


def byte_tokenizer(*special):
    from transformers import PreTrainedTokenizerFast

    tokenizer = make_tokenizer()
    tokenizer.add_special_tokens(list(special))
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|im_end|>", chat_template=CHAT_TEMPLATE
    )
