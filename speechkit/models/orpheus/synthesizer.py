"""Orpheus as a Synthesizer and a VoiceEncoder."""

import copy
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing, closing
from dataclasses import replace
from typing import Self, cast

from speechkit.core.errors import LimitError, UnsupportedError
from speechkit.core.option_values import ClonedVoice, CloneMethod, VoicePair
from speechkit.core.options import Sampling, SpeechOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import Adaptable, Synthesizer, TokenEngine
from speechkit.core.settings import Settings
from speechkit.core.speech import (
    CANNOT_CLONE,
    NEVER_SPLIT_BELOW,
    UNSET_VOICES,
    PartResult,
    Samples,
    SpeechPlan,
)
from speechkit.core.suggest import near_miss
from speechkit.models.orpheus import budget
from speechkit.models.orpheus.admission import AdmissionControl
from speechkit.models.orpheus.capacity import plan_admission
from speechkit.models.orpheus.codec.stream import Codec
from speechkit.models.orpheus.features import read_features, write_features
from speechkit.models.orpheus.frames import FrameParser, frame_tokens, without_repeats
from speechkit.models.orpheus.generation import Generation
from speechkit.models.orpheus.identify import ModelProfile
from speechkit.models.orpheus.prompts import TextEncoder, build_prompt, label
from speechkit.models.orpheus.vocabulary import SAMPLE_RATE
from speechkit.text.languages import language_code, language_name, translation_name


class Orpheus(Synthesizer):
    sample_rate = SAMPLE_RATE

    def __init__(
        self,
        engine: TokenEngine,
        codec: Codec,
        encode_text: TextEncoder,
        profiles: Mapping[str | None, ModelProfile],
        settings: Settings,
        admission: AdmissionControl | None = None,
    ) -> None:
        """`profiles` has the model's under None, and each adapter's under its name."""
        self.admission = admission or plan_admission(settings)
        self.max_streams = self.admission.total
        self.engine = engine
        self.codec = codec
        self.parallel_parts = engine.parallel_parts
        self._profiles = profiles
        self._take(profiles[None])
        self._encode_text = encode_text
        self._context = settings.max_model_len
        self._max_features_bytes = settings.max_features_bytes

    @property
    def real_time_streams(self) -> int:
        return self.admission.capacity

    def adapted(self, name: str | None) -> Self:
        view = copy.copy(self)
        view._take(self._profiles[name])
        if len(self._profiles) > 1:  # Else the engine may be one that takes no adapters.
            view.engine = cast(TokenEngine, cast(Adaptable, self.engine).adapted(name))
        return view

    def plan(self, text: str, options: SpeechOptions) -> SpeechPlan:
        is_cloned = isinstance(options.voice, ClonedVoice)
        if is_cloned and not self.abilities.clones:
            raise UnsupportedError(CANNOT_CLONE)
        cap = options.sampling.max_new_tokens
        free = self._context - len(self._prompt("", options))
        if free < budget.SMALLEST_ROOM:
            # A caller who lowered the cap to fit beside a long reference is still served.
            prompt_tokens = len(self._prompt(text[:NEVER_SPLIT_BELOW], options))
            if prompt_tokens + cap > self._context:
                raise self._over_budget(prompt_tokens, options)

        translated = options.translate_to is not None
        speaker = self._speaker(options)
        voice_is_unset = speaker is None and not is_cloned and self.abilities.clones
        # Parts that follow the first one's voice share the context with it.
        part_room = free // 2 if voice_is_unset else free
        warnings = [self._voice_warning(speaker), self._translation_warning(options.translate_to)]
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
            raise self._over_budget(len(prompt), options)
        asked = {name: value for name, value in vars(options.sampling).items() if value is not None}
        sampling = replace(replace(self._sampling, **asked), max_new_tokens=cap)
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
                prompt_tokens=len(prompt) - self._private_tokens(options),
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
        methods = self._profile.clone_methods
        return ClonedVoice(tuple(pairs), method if method in methods else "m1")

    def room_warning(self, voice: ClonedVoice) -> str | None:
        used = len(build_prompt((), voice, self._profile.prompt))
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
        return self.engine.is_dead

    def close(self) -> None:
        self.engine.close()
        self.codec.close()

    def _take(self, found: ModelProfile) -> None:
        self._profile, self.abilities = (profile := found.profile), found.abilities
        self._sampling = Sampling(**dict(profile.sampling), stop_ids=profile.stop_ids)
        default = self.abilities.default_voice
        self.fingerprint = repr((profile.prompt, profile.text_tokens, self._sampling, default))

    def _speaker(self, options: SpeechOptions) -> str | None:
        """The name for the prompt, exactly as given, or None to let the model choose."""
        if isinstance(voice := options.voice_value, ClonedVoice):
            return None
        name = voice or self.abilities.default_voice or ""
        return None if name.strip().lower() in UNSET_VOICES else name

    def _voice_warning(self, speaker: str | None) -> str | None:
        """Only a legacy request gets this far with a name that the model lacks."""
        known = self.abilities.by_name
        if speaker is None or speaker in known or self.abilities.takes_any_voice:
            return None
        hint = f" Did you mean {close!r}?" if (close := near_miss(speaker, known)) else ""
        return f"{speaker!r} is not one of the model's voices; it was used as given.{hint}"

    def _translation_warning(self, target: str | None) -> str | None:
        if target is None or language_code(target) in (known := self.abilities.translates_to or ()):
            return None
        if not known:
            return "The model's profile does not say that it translates, so it may not."
        return (
            f"{translation_name(target)!r} is not one of the model's languages "
            f"({', '.join(sorted(map(language_name, known)))}), so it may not translate."
        )

    def _text_ids(self, text: str, options: SpeechOptions) -> tuple[int, ...]:
        target = options.translate_to
        language = None if target is None else translation_name(target)
        before = label(self._profile.prompt, self._speaker(options), language)
        return self._encode_text(text.strip(), before, self._profile.text_tokens)

    def _prompt(self, text: str, options: SpeechOptions) -> list[int]:
        clone = options.voice if isinstance(options.voice, ClonedVoice) else None
        return build_prompt(self._text_ids(text, options), clone, self._profile.prompt)

    def _private_tokens(self, options: SpeechOptions) -> int:
        """The prompt's tokens that are not reported, since they tell a private voice's length."""
        if not (isinstance(voice := options.voice, ClonedVoice) and voice.is_private):
            return 0
        return sum(len(pair.text_ids) + len(pair.audio_codes) for pair in voice.pairs)

    def _picked_voice(
        self, text: str, options: SpeechOptions, tokens: Sequence[int]
    ) -> ClonedVoice | None:
        if isinstance(options.voice, ClonedVoice) or self._speaker(options):
            return None
        codes = without_repeats(frame_tokens(FrameParser().push(tokens)))
        voice = ClonedVoice((VoicePair(self._text_ids(text, options), codes),))
        return voice if codes and self.room_warning(voice) is None else None

    def _over_budget(self, prompt_tokens: int, options: SpeechOptions) -> LimitError:
        if self._private_tokens(options):
            return LimitError("The prompt exceeds budget: it leaves this voice no room to speak.")
        allowed = max(0, self._context - min(options.sampling.max_new_tokens, budget.SMALLEST_ROOM))
        return LimitError(
            f"Prompt is {prompt_tokens} tokens; exceeds budget {allowed} "
            "(max_model_len - max_new_tokens). It leaves no room to speak: "
            "use fewer or shorter reference recordings."
        )
