"""Settles who speaks each passage of a script, and what that means for its words."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from speechkit.core.errors import UnsupportedError
from speechkit.core.options import SpeechOptions
from speechkit.core.speech_abilities import SpeechAbilities
from speechkit.speak.reader import ScriptReader
from speechkit.speak.result import SpeechReport
from speechkit.speak.script import Say
from speechkit.text.identify import foreign_language
from speechkit.text.languages import READ_AS_ENGLISH
from speechkit.text.spoken.wording import Wording

OPENING_CHARACTERS = 200


class Voicing:
    """For one script. Each question is asked once, since the voice store may be far away."""

    def __init__(
        self,
        resolve: Callable[[SpeechOptions], Awaitable[SpeechOptions]],
        for_language: Callable[[SpeechOptions, str], Awaitable[tuple[SpeechOptions, list[str]]]],
        report: SpeechReport,
        is_resolved: bool = False,
    ) -> None:
        """If `is_resolved`, only the voices that markup names need `resolve`."""
        self._resolve = resolve
        self._for_language = for_language
        self._report = report
        self._is_resolved = is_resolved
        self._settled: dict[object, SpeechOptions] = {}
        self._opening = ""

    async def options(self, say: Say, given: Say) -> SpeechOptions:
        """Those of `say`, which is a passage of `given`."""
        # A passage in another language keeps the voice of the text around it.
        asked, whole = given.options, given.whole or ("" if given.role else given.text)
        if is_marked := say.options.voice != asked.voice:
            asked, whole = replace(say.options, language=None), ""
        key = (asked.model, asked.voice, asked.language, asked.translate_to, whole)
        if key not in self._settled:
            if is_marked or not self._is_resolved:
                asked = await self._resolve(asked)
            self._settled[key], warnings = await self._for_language(asked, whole)
            self._report.warn(warnings)
        settled = self._settled[key]
        if given.role == "phrase" and not (whole or asked.language or asked.translate_to):
            await self._check_opening(say.text, settled)
        if (settled.voice, settled.model) == (say.options.voice, say.options.model):
            return say.options
        return replace(say.options, voice=settled.voice, model=settled.model)

    async def _check_opening(self, phrase: str, settled: SpeechOptions) -> None:
        """A streamed text has its voice before it shows its language, so this can only warn."""
        if len(self._opening) < OPENING_CHARACTERS:
            self._opening += f"{phrase} "
            try:
                self._report.warn((await self._for_language(settled, self._opening))[1])
            except UnsupportedError as error:
                self._report.warn([str(error)])


async def worded(
    reader: ScriptReader, say: Say, voice: object, abilities: SpeechAbilities
) -> Wording:
    """A model of several languages speaks any in each voice, so there the text has to agree."""
    language, own = abilities.language, abilities.languages_of(voice)
    if language is None and not {*own} <= {*READ_AS_ENGLISH}:
        language = found if (found := foreign_language(say.text, "en")) in own else None
    return await reader.wording(say, language, own_letters=abilities.is_monolingual)
