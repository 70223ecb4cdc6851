"""The `segment` command. Numeric libraries load only once there is work to do."""

import sys
from collections.abc import Sequence

from segment.cli import cut, score
from segment.cli.terminal import complain
from segment.errors import InputError

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status: 0 if all is done, 1 if some input failed, 2 for wrong usage."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        return score.main(arguments[1:]) if arguments[:1] == ["score"] else cut.main(arguments)
    except InputError as error:
        complain(str(error))
        return 1
    except KeyboardInterrupt:
        complain("interrupted; run the same command again to finish")
        return INTERRUPTED
