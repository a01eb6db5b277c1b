"""The server's log, on standard error: lines of text, or of JSON."""

import logging

from pythonjsonlogger.json import JsonFormatter

from speechkit.core import caller
from speechkit.core.settings import Settings
from speechkit.core.tracing import current_span
from speechkit.core.version import version

HANDLER_NAME = "speechkit"
JSON_NAMES = {"levelname": "level", "name": "logger"}


def start_logging(settings: Settings, owns_process: bool) -> None:
    """Set up the log. In another program's process, only our own loggers are touched."""
    handler = logging.StreamHandler()
    handler.name = HANDLER_NAME
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    loggers = [ours := logging.getLogger("speechkit")]
    if settings.log_format == "json":
        fields = ["levelname", "name", "message"]
        handler.setFormatter(JsonFormatter(fields, rename_fields=JSON_NAMES, timestamp=True))
        handler.addFilter(_add_request)
        if owns_process:
            logging.captureWarnings(True)
            loggers.append(logging.getLogger())
            logging.getLogger("huggingface_hub").handlers.clear()  # Its own writes plain text.
    for logger in loggers:
        logger.handlers = [*(h for h in logger.handlers if h.name != HANDLER_NAME), handler]
    ours.setLevel(logging.INFO)
    ours.propagate = False
    ours.info("speechkit %s", version())


def _add_request(record: logging.LogRecord) -> bool:
    facts = {
        "request_id": caller.request_id.get(),
        "key_name": caller.current_caller.get().key_name,
        "trace_id": current_span().trace_id,
    }
    vars(record).update({name: value for name, value in facts.items() if value})
    vars(record).pop("color_message", None)  # uvicorn's.
    return True
