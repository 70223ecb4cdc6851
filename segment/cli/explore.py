"""`segment explore [IMAGE_OR_FOLDER]`"""

import asyncio
import signal
import threading
import webbrowser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from segment.batch.settings import ASSAY, STACKS, checked
from segment.cli.options import FIELDS, add_output, add_settings, settings_of
from segment.cli.terminal import Parser, complain, say
from segment.errors import InputError, needs

SETTINGS = ["recipe", "mask", "diameter", "model", "superpixels"]
SETTINGS += [
    name for name in FIELDS if FIELDS[name].metadata["group"] in (ASSAY, STACKS) and name != "tile"
]
PORT = checked(int, lambda port: 0 <= port < 65536, "a port number")


def _parser() -> Parser:
    command = Parser(
        prog="segment explore",
        description="See and correct cuts in the browser. Every edit is saved as it is made.",
    )
    add = command.add_argument
    add("inputs", nargs="*", type=Path, metavar="IMAGE_OR_FOLDER", help="or earlier results")
    add_output(command)
    add("--port", type=PORT, default=0, metavar="N", help="default: any that is free")
    add("--no-browser", action="store_true", help="only print the address")
    add_settings(command, SETTINGS)
    return command


async def _until_stopped(server: Any) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    def restore() -> None:
        for number, handler in earlier.items():
            signal.signal(number, handler)

    def on_signal(*_: Any) -> None:
        restore()  # so that a second Ctrl-C need not wait for the edits that are under way
        loop.call_soon_threadsafe(stop.set)

    earlier = {each: signal.signal(each, on_signal) for each in (signal.SIGINT, signal.SIGTERM)}
    say(server.address)
    try:
        await server.serve(stop)
    finally:
        restore()


def main(arguments: Sequence[str]) -> int:
    command = _parser()
    options = command.parse_intermixed_args(arguments)
    settings = settings_of(options, command)
    needs("aiohttp", "explore", "the explorer needs")
    if missing := [path for path in options.inputs if not path.exists()]:
        raise InputError(f"{missing[0]}: no such file or directory")

    from segment.explorer.core import Explorer
    from segment.explorer.listing import home_of, items_in
    from segment.explorer.server import Server
    from segment.explorer.uploads import Uploads

    items = items_in(options.inputs, options.output, settings)
    explorer = Explorer(items, home_of(items, options.output))
    server = Server(explorer, Uploads(explorer, options.output, settings), options.port)
    complain("the explorer is at this address, until Ctrl-C")
    if not options.no_browser:
        threading.Thread(target=webbrowser.open, args=(server.address,), daemon=True).start()
    asyncio.run(_until_stopped(server))
    for line in (lost := explorer.close()):
        complain(line)
    return 1 if lost else 0
