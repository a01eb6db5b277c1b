"""Resemblyzer's speaker encoder: three LSTM layers, trained with the GE2E loss.

Only its weights are used. Importing the package loads librosa, which takes up to a minute, and a
VAD that needs `pkg_resources`.
"""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from speechkit.audio.mel import mel_power
from speechkit.core.errors import SetupError, describe
from speechkit.core.speech import Samples
from speechkit.core.thresholds import SpeakerThresholds
from speechkit.models.speakers.threaded_encoder import ThreadedEncoder

MEL_BINS = 40
WIDTH = 256
LAYERS = 3
LEVEL = 10 ** (-26 / 20)
"""The level that clips are scaled to. The model reads power, so loudness moves an embedding."""


class Resemblyzer(ThreadedEncoder):
    thresholds = SpeakerThresholds()

    def __init__(self, weights: Path | None = None) -> None:
        """`weights` is a checkpoint in its format. By default, the package's own."""
        if weights is None:
            package = find_spec("resemblyzer")
            assert package is not None and package.origin is not None
            weights = Path(package.origin).with_name("pretrained.pt")
        self._lstm = torch.nn.LSTM(MEL_BINS, WIDTH, LAYERS, batch_first=True)
        self._linear = torch.nn.Linear(WIDTH, WIDTH)
        network = torch.nn.ModuleDict({"lstm": self._lstm, "linear": self._linear})
        try:
            state = torch.load(weights, map_location="cpu", weights_only=True)["model_state"]
            network.load_state_dict({name: state[name] for name in network.state_dict()})
        except Exception as error:
            raise SetupError(
                f"{weights} is not in Resemblyzer's format ({describe(error)}). WeSpeaker's models "
                "must be .onnx files, and NeMo's .nemo files."
            ) from error
        super().__init__()

    @torch.inference_mode()
    def _embed(self, clips: Sequence[Samples]) -> NDArray[np.float32]:
        levelled = (clip * np.float32(LEVEL / max(float(clip.std()), 1e-6)) for clip in clips)
        mels = [torch.from_numpy(mel_power(clip, MEL_BINS).T) for clip in levelled]
        # Packed sequences would leave the fast kernel, so each clip's last step is picked out.
        steps, _ = self._lstm(torch.nn.utils.rnn.pad_sequence(mels, batch_first=True))
        last = steps[torch.arange(len(mels)), [len(mel) - 1 for mel in mels]]
        return torch.nn.functional.normalize(self._linear(last).relu()).numpy()
