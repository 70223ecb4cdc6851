"""The `segment` command. Its modules load only once Ctrl-C can be met, and only as needed."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from keyword import iskeyword

INTERRUPTED = 130
NOTICE = "segment: interrupted; run the same command again to finish"
COMMANDS = ("cutout", "explore", "export", "import", "learn", "score")


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status: 0 if all is done, 1 if some input failed, 2 for wrong usage."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    name = arguments.pop(0) if arguments[:1] and arguments[0] in COMMANDS else "cut"
    try:
        return _run(name, arguments)
    except KeyboardInterrupt:
        print(NOTICE, file=sys.stderr)
        return INTERRUPTED


def _run(name: str, arguments: list[str]) -> int:
    from segment.cli.terminal import complain, prepare_streams
    from segment.errors import InputError, gathered_notes

    prepare_streams()
    name += "_" * iskeyword(name)
    with gathered_notes(complain):
        try:
            return int(import_module(f"segment.cli.{name}").main(arguments))
        except InputError as error:
            complain(str(error))
        except MemoryError:
            complain("out of memory")
        except OSError as error:
            if not isinstance(error, BrokenPipeError):  # as with `| head`, which has all it wants
                complain(
                    f"{error.filename or 'cannot write'}: {(error.strerror or str(error)).lower()}"
                )
            if (
                not error.filename and sys.stdout is sys.__stdout__
            ):  # or exiting would flush it again
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    return 1


def program() -> None:
    """The whole process. Ctrl-C ends it on the spot, as results are safe at any moment.

    Raised as an exception, it would surface inside imports and callbacks, which print it.
    """

    def leave(*_: object) -> None:
        start = "\r\x1b[K" if os.isatty(2) else ""
        os.write(2, f"{start}{NOTICE}\n".encode())
        os._exit(INTERRUPTED)

    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, leave)
    # Imports make some 100,000 objects that last. Looking among them for garbage, as they come
    # and again at the end, would take a fifth of a small photo's time.
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.exit(status)
