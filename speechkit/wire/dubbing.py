"""The dubbing form."""

from typing import Literal

from fastapi import UploadFile
from pydantic import Field

from speechkit.audio.write.containers import CONTAINERS
from speechkit.core.errors import InvalidRequestError, spelled
from speechkit.core.options import DubOptions
from speechkit.core.settings import Settings
from speechkit.wire.forms import OptionsForm
from speechkit.wire.json_reader import parse_json


class DubForm(OptionsForm):
    declaration = DubOptions

    script: UploadFile | str = Field("", description="VTT or SRT, to dub from.")
    format: str = Field("", description=f"{', '.join(CONTAINERS)}. By default, the file's own.")
    response_format: Literal["file", "zip", "script"] = "file"
    voices: str = Field("", description='A JSON object, such as {"A": "Eniola"}.')

    async def options(self, settings: Settings, warnings: list[str]) -> DubOptions:
        values, fields = await self.read(settings)
        if self.voices:
            voices = await parse_json(self.voices.encode(), settings, "field voices")
            if not (isinstance(voices, dict) and all(isinstance(v, str) for v in voices.values())):
                raise InvalidRequestError.about("voices", 'must be an object, as {"A": "Eniola"}.')
            values["voices"] = voices
        warnings += fields.warnings
        with spelled(fields.spellings):
            return DubOptions.of(values)
