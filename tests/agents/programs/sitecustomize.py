"""Python runs this first. A client that would call any host but this one is stopped instead."""

import os
import sys


def _stay_on_this_machine(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        print(f"The client tried to reach {host}.", file=sys.stderr, flush=True)
        os._exit(1)  # It might swallow an exception.


sys.addaudithook(_stay_on_this_machine)
