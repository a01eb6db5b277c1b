"""Orpheus as a Synthesizer and a VoiceEncoder."""

import copy
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, closing
from dataclasses import replace
from typing import Self, cast

from speechkit.core.cloning import ClonedVoice, CloneMethod, VoicePair
from speechkit.core.errors import LimitError
from speechkit.core.options import SpeechOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import Adaptable, Synthesizer, TokenEngine
from speechkit.core.settings import Settings
from speechkit.core.speech import NEVER_SPLIT_BELOW, PartResult, Samples, SpeechPlan
from speechkit.models.adapter import Adapter
from speechkit.models.orpheus import budget
from speechkit.models.orpheus.admission import AdmissionControl
from speechkit.models.orpheus.capacity import plan_admission
from speechkit.models.orpheus.codec.stream import Codec
from speechkit.models.orpheus.features import read_features, write_features
from speechkit.models.orpheus.frames import FrameParser, frame_tokens, without_repeats
from speechkit.models.orpheus.generation import Generation
from speechkit.models.orpheus.prompts import TextEncoder, build_prompt, label_text
from speechkit.models.orpheus.vocabulary import SAMPLE_RATE
from speechkit.models.orpheus.voices import DEEPER_VOICES, VoiceList
from speechkit.text.languages import TRANSLATION_CODES, translation_name


class Orpheus(Synthesizer):
    sample_rate = SAMPLE_RATE
    deeper_voices = DEEPER_VOICES
    has_legacy_prompts = True

    def __init__(
        self,
        engine: TokenEngine,
        codec: Codec,
        encode_text: TextEncoder,
        voices: VoiceList,
        settings: Settings,
        admission: AdmissionControl | None = None,
        adapters: Sequence[Adapter] = (),
    ) -> None:
        self.admission = admission or plan_admission(settings)
        self.max_streams = self.admission.total
        self.engine = engine
        self.codec = codec
        self.parallel_parts = engine.parallel_parts
        self.voices, self.language = voices.names, voices.language
        self.translates_to = () if voices.language else TRANSLATION_CODES
        self._voice_list = voices
        self._voice_lists = {None: voices} | {
            # An adapter that the operator has named is taken to be the voice of that name.
            adapter.name: voices
            if adapter.name == adapter.source
            else voices.including(adapter.name)
            for adapter in adapters
        }
        self._encode_text = encode_text
        self._context = settings.max_model_len
        self._max_features_bytes = settings.max_features_bytes

    @property
    def real_time_streams(self) -> int:
        return self.admission.capacity

    def adapted(self, name: str | None) -> Self:
        view = copy.copy(self)
        view._voice_list = self._voice_lists[name]
        view.voices = view._voice_list.names
        view.language = None if name else self.language  # An adapter may teach it another.
        if len(self._voice_lists) > 1:  # Else the engine may be one that takes no adapters.
            view.engine = cast(TokenEngine, cast(Adaptable, self.engine).adapted(name))
        return view

    def plan(self, text: str, options: SpeechOptions) -> SpeechPlan:
        cap = options.sampling.max_new_tokens
        free = self._context - len(self._prompt("", options))
        if free < budget.SMALLEST_ROOM:
            # A caller who lowered the cap to fit beside a long reference is still served.
            prompt_tokens = len(self._prompt(text[:NEVER_SPLIT_BELOW], options))
            if prompt_tokens + cap > self._context:
                raise self._over_budget(prompt_tokens, cap)

        translated = options.translate_to is not None
        speaker = self._speaker(options)
        voice_is_unset = speaker is None and not isinstance(options.voice, ClonedVoice)
        # Parts that follow the first one's voice share the context with it.
        part_room = free // 2 if voice_is_unset else free
        warnings = [
            self._voice_list.warning(speaker) if speaker else None,
        ]
        return SpeechPlan(
            whole_size=budget.fitting_size(cap, free, translated),
            part_size=min(budget.LONGEST_PART, budget.fitting_size(cap, part_room, translated)),
            voice_is_unset=voice_is_unset,
            warnings=tuple(filter(None, warnings)),
        )

    async def synthesize(
        self, text: str, options: SpeechOptions, priority: Priority
    ) -> AsyncGenerator[Samples | PartResult, None]:
        prompt = self._prompt(text, options)
        cap = min(options.sampling.max_new_tokens, self._context - len(prompt))
        if cap <= 0:
            raise self._over_budget(len(prompt), options.sampling.max_new_tokens)
        sampling = replace(options.sampling, max_new_tokens=cap)
        guard = budget.runaway_tokens(text, options.translate_to is not None)
        generation = Generation(self.engine, prompt, sampling, priority, guard)
        decoding = self.codec.stream(options.sampling.seed or 0, priority, options.speed)
        # The permit is held through the result, so that a stream's next part can take it over.
        with self.admission.job(priority) as job, closing(decoding):
            async with aclosing(generation.frames(self.admission, job)) as arrivals:
                async for frames in arrivals:
                    if len(audio := await decoding.push(frames)):
                        yield audio
            if len(audio := await decoding.finish()):
                yield audio
            yield PartResult(
                ending=generation.ending,
                prompt_tokens=len(prompt),
                token_ids=tuple(generation.tokens),
                resyncs=generation.parser.resyncs,
                voice=self._picked_voice(text, options, generation.tokens),
            )

    async def encode_voice(
        self, recordings: Sequence[tuple[str, Samples]], method: CloneMethod
    ) -> ClonedVoice:
        pairs = []
        for text, samples in recordings:
            codes = without_repeats(frame_tokens(await self.codec.encode(samples)))
            pairs.append(VoicePair(self._encode_text(text), codes))
        return ClonedVoice(tuple(pairs), method)

    def room_warning(self, voice: ClonedVoice) -> str | None:
        used = len(build_prompt((), voice))
        if self._context - used >= budget.SMALLEST_ROOM:
            return None
        return (
            f"This voice takes {used} tokens, which exceeds budget "
            f"{self._context - budget.SMALLEST_ROOM} and leaves no room to speak. "
            "Enroll fewer or shorter recordings."
        )

    def read_features(self, data: bytes) -> ClonedVoice:
        pairs = read_features(data, self._max_features_bytes)
        return ClonedVoice(
            tuple(replace(pair, audio_codes=without_repeats(pair.audio_codes)) for pair in pairs)
        )

    def write_features(self, voice: ClonedVoice) -> bytes:
        return write_features(voice.pairs)

    @property
    def is_dead(self) -> bool:
        return bool(getattr(self.engine, "is_dead", False))

    def close(self) -> None:
        self.engine.close()
        self.codec.close()

    def _speaker(self, options: SpeechOptions) -> str | None:
        if isinstance(options.voice, ClonedVoice):
            return None
        return self._voice_list.speaker(options.voice)

    def _text_ids(self, text: str, options: SpeechOptions) -> tuple[int, ...]:
        target = options.translate_to
        language = None if target is None else translation_name(target)
        return self._encode_text(label_text(text, self._speaker(options), language))

    def _prompt(self, text: str, options: SpeechOptions) -> list[int]:
        clone = options.voice if isinstance(options.voice, ClonedVoice) else None
        return build_prompt(self._text_ids(text, options), clone)

    def _picked_voice(
        self, text: str, options: SpeechOptions, tokens: Sequence[int]
    ) -> ClonedVoice | None:
        if isinstance(options.voice, ClonedVoice) or self._speaker(options):
            return None
        codes = without_repeats(frame_tokens(FrameParser().push(tokens)))
        voice = ClonedVoice((VoicePair(self._text_ids(text, options), codes),))
        return voice if codes and self.room_warning(voice) is None else None

    def _over_budget(self, prompt_tokens: int, cap: int) -> LimitError:
        allowed = max(0, self._context - min(cap, budget.SMALLEST_ROOM))
        return LimitError(
            f"Prompt is {prompt_tokens} tokens; exceeds budget {allowed} "
            "(max_model_len - max_new_tokens). It leaves no room to speak: "
            "use fewer or shorter reference recordings."
        )
