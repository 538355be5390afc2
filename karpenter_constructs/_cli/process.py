"""What belongs to the whole process: its streams, its garbage collector and how it ends."""

import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from karpenter_constructs._model.findings import printable


@contextmanager
def own_process() -> Iterator[None]:
    """Set the process up for one command, and end it with no traceback for an outside cause."""
    # A command keeps nearly all that it allocates, so looking for garbage only costs time.
    gc.disable()
    # Output is often redirected into a YAML or JSON file, which is UTF-8 whatever the locale.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    sys.unraisablehook = _report_unless_os_error
    interrupted = _watch_for_interrupt()
    try:
        yield
    except BaseException as error:
        if interrupted.is_set():
            sys.exit(128 + signal.SIGINT)
        if not isinstance(error, OSError):
            raise
        _report(error)
        sys.exit(1)
    finally:
        # Python collects once more as it exits, even with the collector disabled.
        gc.freeze()


def _watch_for_interrupt() -> threading.Event:
    """Ctrl-C stops Node too, whose own errors would follow and hide the KeyboardInterrupt."""
    interrupted = threading.Event()

    def interrupt(*_: object) -> None:
        interrupted.set()
        _discard(sys.stderr)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    return interrupted


def _report(error: OSError) -> None:
    subject = error.filename or "the output could not be written"
    with suppress(OSError):
        line = printable(f"karpenter-constructs: {subject}: {error.strerror or error}")
        print(line, file=sys.stderr, flush=True)
    # Python would try again to write what is left in the buffer.
    _discard(sys.stdout)


def _discard(stream: TextIO | None) -> None:
    if stream is not None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _report_unless_os_error(unraisable: "sys.UnraisableHookArgs") -> None:
    """At exit jsii writes to Node, which fails if Node has stopped already."""
    if not isinstance(unraisable.exc_value, OSError):
        sys.__unraisablehook__(unraisable)
