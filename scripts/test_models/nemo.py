"""Tiny NeMo models, and a TDT one trained until it knows a few sentences by heart.

    python scripts/test_models/nemo.py OUT.nemo

It hears one whole sentence in a window, with up to 0.6 s of silence on each side, at any volume.
"""

import argparse
import io
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from omegaconf import OmegaConf, open_dict
from sentencepiece import SentencePieceTrainer
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from speechkit import SpeechKit
from speechkit.audio.resample import resample
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Word, joined_text
from speechkit.models.nemo.recognizer import TRANSDUCER_DECODING
from speechkit.models.nemo.restore import import_models

Kind = Literal["tdt", "rnnt", "ctc", "hybrid", "sbpn"]

SENTENCES = ("Hello world.", "Good morning, friend.", "Please open the window.", "Time flies.")
SBPN_TAGS = ("<|en|>", "<|yo|>", "<|ha|>", "<|ig|>", "<|pd|>")
WIDTH, MELS, SUBSAMPLING = 48, 32, 8
FRAME_SECONDS = 0.01 * SUBSAMPLING
DURATIONS = list(range(9))
WORD_GAP_SECONDS, MAX_PADDING_SECONDS = 0.08, 0.6
STEPS_A_ROUND, MAX_ROUNDS = 50, 60
RIGHT_ROUNDS = 3
"""In a row: a model that has been right once still errs on about one clip in a hundred."""
TOLERANCE_FRAMES = 2
IGNORED = -100
MODULES = "nemo.collections.asr.modules"


@dataclass(frozen=True, eq=False)
class Clip:
    """Speech at 16 kHz, from its first word's start to its last word's end."""

    samples: Samples
    words: tuple[Word, ...]

    @property
    def text(self) -> str:
        return joined_text(self.words)

    def padded(self, before: float, after: float) -> "Clip":
        samples = np.pad(self.samples, (round(before * RATE), round(after * RATE)))
        words = (Word(word.text, word.start + before, word.end + before) for word in self.words)
        return Clip(samples, tuple(words))


@dataclass(frozen=True)
class Move:
    """A token to write, no earlier than frame `due`. Without a span it lasts one frame."""

    token: int
    due: int = 0
    span: range | None = None


def speak(kit: SpeechKit, sentence: str) -> Clip:
    """Spoken word by word, so that the times are known."""
    samples, words = np.zeros(0, np.float32), []
    for text in sentence.split():
        speech = kit.speak(text)
        audio = resample(speech.samples, speech.sample_rate, RATE)
        loud = np.flatnonzero(np.abs(audio) > 0.03 * np.abs(audio).max())
        if len(samples):
            samples = np.pad(samples, (0, round(WORD_GAP_SECONDS * RATE)))
        start = len(samples) / RATE
        samples = np.concatenate([samples, audio[loud[0] : loud[-1]]])
        words.append(Word(f" {text}", start, len(samples) / RATE))
    return Clip(samples, tuple(words))


def build(kind: Kind, texts: Sequence[str], scratch: Path) -> Any:
    """An untrained, seeded model. Its tokenizer lies in `scratch` until the model is saved."""
    models = import_models()
    _write_tokenizer(texts, SBPN_TAGS if kind == "sbpn" else (), scratch)
    ctc_head = {"_target_": f"{MODULES}.ConvASRDecoder", "feat_in": WIDTH, "num_classes": -1}
    config: dict[str, Any] = {
        "sample_rate": RATE,
        "tokenizer": {"dir": str(scratch), "type": "bpe"},
        "preprocessor": {
            "_target_": f"{MODULES}.AudioToMelSpectrogramPreprocessor",
            "features": MELS,
            "window_stride": 0.01,
        },
        "encoder": {
            "_target_": f"{MODULES}.ConformerEncoder",
            "feat_in": MELS,
            "d_model": WIDTH,
            "n_layers": 1,
            "n_heads": 2,
            "subsampling": "dw_striding",
            "subsampling_factor": SUBSAMPLING,
            "subsampling_conv_channels": 16,
            "conv_kernel_size": 9,
            "conv_norm_type": "layer_norm",
        },
    }
    if kind == "ctc":
        config["decoder"] = ctc_head | {"vocabulary": []}
    else:
        config |= _transducer_config(has_durations=kind in ("tdt", "hybrid"))
    if kind in ("hybrid", "sbpn"):
        config["aux_ctc"] = {"decoder": ctc_head | {"vocabulary": []}}
    hybrid = models.EncDecHybridRNNTCTCBPEModel
    classes = {"ctc": models.EncDecCTCModelBPE, "hybrid": hybrid, "sbpn": hybrid}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return classes.get(kind, models.EncDecRNNTBPEModel)(OmegaConf.create(config))


def _transducer_config(has_durations: bool) -> dict[str, Any]:
    config: dict[str, Any] = {
        "model_defaults": {"enc_hidden": WIDTH, "pred_hidden": WIDTH},
        "decoder": {
            "_target_": f"{MODULES}.RNNTDecoder",
            "prednet": {"pred_hidden": WIDTH, "pred_rnn_layers": 1},
        },
        "joint": {
            "_target_": f"{MODULES}.RNNTJoint",
            "jointnet": {"joint_hidden": WIDTH, "activation": "relu"},
        },
        "decoding": {"strategy": "greedy_batch", "greedy": {"max_symbols": 10}},
    }
    if has_durations:
        config["joint"]["num_extra_outputs"] = len(DURATIONS)
        config["loss"] = {"loss_name": "tdt", "tdt_kwargs": {"durations": DURATIONS}}
        config["decoding"] |= {"model_type": "tdt", "durations": DURATIONS}
    return config


def _write_tokenizer(texts: Sequence[str], tags: Sequence[str], folder: Path) -> None:
    """Tokens for a word's initial, for the rest of it, and for each mark."""
    words = sorted({word.strip(".,?!") for text in texts for word in text.split()})
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        model_type="char",
        user_defined_symbols=[*tags, *sorted({p for w in words for p in (f"▁{w[0]}", w[1:])})],
        minloglevel=2,
    )
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    for name in ("vocab.txt", "tokenizer.vocab"):  # NeMo packs them, and reads neither.
        (folder / name).write_text("\n".join(words))


def write_sbpn(path: Path, tag: str, words: str) -> None:
    """Write a model with SBPN's class, loss and tags, which hears `tag` and `words` in any sound.

    Its weights are set so that each token calls for the next, so no two may be the same.
    """
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        model = build("sbpn", [words, *SENTENCES], Path(scratch))
        blank = model.decoding.blank_id
        ids = [model.tokenizer.token_to_id(tag), *model.tokenizer.text_to_ids(words)]
        for weight in (*model.decoder.parameters(), *model.joint.parameters()):
            weight.zero_()
        # The LSTM forgets all but the last token, and passes that on.
        lstm = model.decoder.prediction.dec_rnn.lstm
        opened, forget, _, shown = lstm.bias_ih_l0.chunk(4)
        opened[:], forget[:], shown[:] = 20, -20, 20
        lstm.weight_ih_l0.chunk(4)[2].copy_(torch.eye(WIDTH))
        model.joint.pred.weight.copy_(torch.eye(WIDTH))
        head = model.joint.joint_net[-1]
        head.bias[ids[0]] = 10
        for place, (token, following) in enumerate(zip(ids, [*ids[1:], blank], strict=True)):
            model.decoder.prediction.embed.weight[token, place] = 5
            head.weight[following, place] = 40
        with open_dict(model.cfg):  # NeMo could not have built it with this loss, which needs k2.
            model.cfg.loss = {"loss_name": "graph_rnnt"}
        model.save_to(str(path))


def train(path: Path, clips: Sequence[Clip]) -> None:
    """Write a TDT model that gets the clips' words and times right."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # More only wait for each other on a model this small.
    try:
        with tempfile.TemporaryDirectory() as scratch, torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            model = build("tdt", [clip.text for clip in clips], Path(scratch))
            model.change_decoding_strategy(TRANSDUCER_DECODING | {"model_type": "tdt"})
            _fit(model.eval(), clips)  # Dropout would only slow the learning by heart.
            model.save_to(str(path))
    finally:
        torch.set_num_threads(threads)


def _fit(model: Any, clips: Sequence[Clip]) -> None:
    random = np.random.default_rng(0)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda done: max(0.85**done, 0.1))
    streak = 0
    for _ in range(MAX_ROUNDS):
        for _ in range(STEPS_A_ROUND):
            optimizer.zero_grad()
            torch.autograd.backward(_loss(model, [_varied(clip, random) for clip in [*clips] * 2]))
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        schedule.step()
        right = _is_right(model, [_varied(clip, random) for clip in [*clips] * 40])
        streak = streak + 1 if right else 0
        if streak == RIGHT_ROUNDS:
            return
    raise RuntimeError(f"The model did not learn the clips in {MAX_ROUNDS * STEPS_A_ROUND} steps.")


def _varied(clip: Clip, random: np.random.Generator) -> Clip:
    clip = clip.padded(*random.uniform(-0.15, MAX_PADDING_SECONDS, 2).clip(0))
    hiss = random.choice([0, 0, 1e-4, 1e-3]) * random.standard_normal(len(clip.samples), np.float32)
    return Clip((random.uniform(0.2, 1.1) * clip.samples + hiss).astype(np.float32), clip.words)


def _encode(model: Any, clips: Sequence[Clip]) -> Any:
    return model(
        input_signal=pad_sequence([torch.from_numpy(clip.samples) for clip in clips], True),
        input_signal_length=torch.tensor([len(clip.samples) for clip in clips]),
    )


def _moves(model: Any, clip: Clip) -> list[Move]:
    """An initial lasts one frame, as a blank does, so doubt about a start spoils no duration."""
    moves = []
    for word in clip.words:
        start, end = round(word.start / FRAME_SECONDS), round(word.end / FRAME_SECONDS)
        initial, rest, *marks = model.tokenizer.text_to_ids(word.text.strip())
        if marks:  # Leaves the mark a frame to be written in when the audio ends with the word.
            end = int(word.end / FRAME_SECONDS) - 1
        moves += [Move(initial, due=start), Move(rest, span=range(start + 1, end))]
        moves += [Move(mark) for mark in marks]
    return moves


def _loss(model: Any, clips: Sequence[Clip]) -> torch.Tensor:
    """Cross-entropy on the right move at each frame and token, as the TDT loss needs CUDA."""
    encoded, lengths = _encode(model, clips)
    plans = [_moves(model, clip) for clip in clips]
    ids = [torch.tensor([move.token for move in moves]) for moves in plans]
    predicted, *_ = model.decoder(
        targets=pad_sequence(ids, True), target_length=torch.tensor([len(row) for row in ids])
    )
    scores = model.joint.joint(encoded.transpose(1, 2), predicted.transpose(1, 2))
    blank = model.decoding.blank_id
    labels, upcoming, skips, spans = torch.full((4, *scores.shape[:3]), IGNORED)
    for row, (moves, length) in enumerate(zip(plans, lengths.tolist(), strict=True)):
        labels[row, :length, len(moves)], skips[row, :length, len(moves)] = blank, 1
        for done, move in enumerate(moves):
            labels[row, : move.due, done] = blank
            labels[row, move.due : length, done] = move.token
            upcoming[row, :length, done] = move.token  # So that an early token is still right.
            if move.span is None:
                skips[row, :length, done] = 1
            else:
                near = torch.arange(max(move.span.start - 2, 0), min(move.span.start + 3, length))
                spans[row, near, done] = (move.span.stop - near).clamp(1, DURATIONS[-1])
    tokens, durations = scores.permute(0, 3, 1, 2).split([blank + 1, len(DURATIONS)], dim=1)
    terms = (tokens, labels), (tokens[:, :blank], upcoming), (durations, skips), (durations, spans)
    return torch.stack([cross_entropy(*term) for term in terms]).sum()


@torch.no_grad()
def _is_right(model: Any, clips: Sequence[Clip]) -> bool:
    heard = model.decoding.rnnt_decoder_predictions_tensor(*_encode(model, clips), True)
    for clip, found in zip(clips, heard, strict=True):
        moves = _moves(model, clip)
        if found.y_sequence.tolist() != [move.token for move in moves]:
            return False
        times = zip(moves, found.timestamp.tolist(), found.token_duration.tolist(), strict=True)
        for move, at, frames in times:
            if move.span is not None:
                error = max(abs(at - move.span.start), abs(at + frames - move.span.stop))
                if error > TOLERANCE_FRAMES:
                    return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", type=Path)
    path = parser.parse_args().out
    with SpeechKit() as kit:
        train(path, [speak(kit, sentence) for sentence in SENTENCES])


if __name__ == "__main__":
    main()
