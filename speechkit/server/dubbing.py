"""The route that dubs a recording."""

import asyncio
import base64
import json
import zipfile
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Form, Response

from speechkit.audio.write.containers import CONTAINERS, suffix_like
from speechkit.core.bridge import Stream
from speechkit.core.errors import InvalidRequestError
from speechkit.core.request_work import outlasting_work
from speechkit.core.tasks import cancel_and_wait
from speechkit.core.threads import on_thread
from speechkit.dub.result import Dub
from speechkit.dub.script import read_script
from speechkit.server.bodies import UploadRoute
from speechkit.server.replies import Streamed, event, outcome_headers, with_error_event
from speechkit.server.service import Service, ServiceDependency
from speechkit.server.slots import Holder
from speechkit.wire.dubbing import DubForm

router = APIRouter(route_class=UploadRoute)

CHUNK_BYTES = 3 * 2**16
"""A multiple of three, so that the pieces of base64 can be joined before or after decoding."""
PROGRESS_SECONDS = 1
"""An event this often keeps a proxy from closing the connection."""


@router.post("/v1/audio/dubbing", tags=["speechkit"])
async def dub(
    form: Annotated[DubForm, Form(media_type="multipart/form-data")], service: ServiceDependency
) -> Response:
    """Dub a recording into another language, with a voice for each speaker."""
    job = _DubRequest(form, service)
    if form.stream:
        events = with_error_event(job.events(), service)
        return Streamed(await anext(events), events, "text/event-stream", {})
    steps = job.steps()
    while not isinstance(first := await anext(steps), bytes):
        pass
    return Streamed(first, _only_bytes(steps), job.media_type, job.headers())


async def _only_bytes(steps: AsyncGenerator[bytes | None, None]) -> AsyncGenerator[bytes, None]:
    async with aclosing(steps):
        async for step in steps:
            yield step or b""


class _DubRequest:
    def __init__(self, form: DubForm, service: Service) -> None:
        self._form, self._service, self._dub = form, service, Dub()
        self._suffix = form.format.lower().lstrip(".") or suffix_like(form.file.filename or "")
        choices = f"one of {', '.join(CONTAINERS)}"
        InvalidRequestError.unless([("format", self._suffix in CONTAINERS, choices)])
        own = CONTAINERS[self._suffix].media_type
        self.media_type = {"zip": "application/zip", "script": "text/vtt"}.get(
            form.response_format, own
        )
        self._size = 0

    async def steps(self) -> AsyncGenerator[bytes | None, None]:
        """None whenever the work has come further, and then the reply's bytes."""
        form, service, kit, dub = self._form, self._service, self._service.kit, self._dub
        options = await form.options(kit.settings, dub.warnings)
        script = None
        if given := form.script:
            data = given.encode(errors="replace") if isinstance(given, str) else given.file
            script = await on_thread(read_script, data, kit.settings)
        with service.slots.take(Holder.DUB), TemporaryDirectory(prefix="speechkit-") as folder:
            output = Path(folder, f"dub.{self._suffix}")
            wanted = None if form.response_format == "script" else output
            work = kit.runtime.dub(form.file.file, wanted, script, options, dub)
            async with outlasting_work():  # Until then it needs its folder and its slot.
                with Stream(kit.bridge, work) as run:
                    async for _ in run:
                        yield None
            reply = await on_thread(self._packed, output)
            with reply.open("rb") as file:
                chunk = await on_thread(file.read, CHUNK_BYTES)
                while following := await on_thread(file.read, CHUNK_BYTES):
                    yield chunk
                    chunk = following
        yield chunk  # Only now, so that a caller's next dub finds this one's slot free.

    async def events(self) -> AsyncGenerator[bytes, None]:
        dub, now = self._dub, asyncio.get_running_loop().time
        async with aclosing(self.steps()) as steps:
            step, due = await anext(steps, b""), 0.0
            while step != b"":
                if step:
                    yield event({"type": "dub.delta", "data": base64.b64encode(step).decode()})
                following = asyncio.ensure_future(anext(steps, b""))
                try:
                    while not following.done():
                        if step is None and now() >= due:
                            state = {"stage": dub.stage, "progress": dub.progress}
                            yield event({"type": "dub.progress", **state})
                            due = now() + PROGRESS_SECONDS
                        await asyncio.wait([following], timeout=PROGRESS_SECONDS)
                finally:
                    await cancel_and_wait([following])
                step = following.result()
        subtitles = dub.subtitles() if dub.has_subtitles else None
        yield event({"type": "dub.done", **dub.json(), "subtitles": subtitles})

    def headers(self) -> dict[str, str]:
        dub, format = self._dub, self._form.response_format
        suffix = {"zip": "zip", "script": "vtt"}.get(format, self._suffix)
        return outcome_headers(dub.warnings, dub.finish_reason) | {
            "x-speechkit-translator": dub.translator or "none",
            "content-disposition": f'attachment; filename="dub.{dub.language}.{suffix}"',
            "content-length": str(self._size),
        }

    def _packed(self, output: Path) -> Path:
        dub, format, reply = self._dub, self._form.response_format, output
        if format == "script":
            (reply := output.with_name("script.vtt")).write_bytes(dub.script().encode())
        elif format == "zip":
            with zipfile.ZipFile(reply := output.with_name("all.zip"), "w") as archive:
                archive.write(output, f"dub.{dub.language}{output.suffix}")
                if dub.has_subtitles:
                    archive.writestr(f"dub.{dub.language}.srt", dub.subtitles())
                archive.writestr("script.vtt", dub.script())
                archive.writestr("report.json", json.dumps(dub.json(), ensure_ascii=False))
        self._size = reply.stat().st_size
        return reply
