"""The `sextant` command: this process becomes the tool that the package carries."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    tool = Path(__file__).parent / "bin" / "sextant"
    os.execv(tool, [str(tool), *sys.argv[1:]])


if __name__ == "__main__":
    main()
