"""Runs the app on uvicorn until a signal, or until its models cannot be loaded."""

import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn

from speechkit.core.errors import SetupError, describe
from speechkit.core.settings import Settings
from speechkit.kit import SpeechKit
from speechkit.server.app import create_app
from speechkit.wire.realtime.audio import MAX_MESSAGE_BYTES

logger = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise SetupError(f"Cannot listen on {host} port {port}: {describe(error)}") from None
    # Connections inherit this. Without it, a small first chunk waits up to 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def make_server(kit: SpeechKit) -> uvicorn.Server:
    def stop() -> None:
        server.should_exit = True

    config = uvicorn.Config(
        create_app(kit, on_failure=stop),
        access_log=False,  # Ours has request ids, and no query strings.
        log_level="warning",
        log_config=None if kit.settings.log_format == "json" else uvicorn.config.LOGGING_CONFIG,
        timeout_graceful_shutdown=kit.settings.drain_seconds,
        timeout_keep_alive=75,  # Longer than a load balancer's usual 60 s, so that it closes first.
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # Audio hardly shrinks, and it would cost the loop.
    )
    server = uvicorn.Server(config)
    return server


@contextmanager
def in_background(kit: SpeechKit) -> Iterator[str]:
    """Serve on a free loopback port, on a thread. Gives the URL."""
    with closing(listen("127.0.0.1", 0)) as listener:
        server = make_server(kit)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.config.timeout_graceful_shutdown = 1
            server.should_exit = True
            thread.join()


def serve(settings: Settings, host: str, port: int) -> None:
    with closing(listen(host, port)) as listener, SpeechKit(settings) as kit:
        server = make_server(kit)
        # After draining, uvicorn raises the signal again, which would skip closing the engines.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, server.handle_exit)
        logger.info("Listening on http://%s:%d", host, listener.getsockname()[1])
        server.run([listener])
        if failure := server.config.app.state.service.failure:  # type: ignore[union-attr]
            raise failure
