"""`python -m sextant_lab train ...` is `sextant train ...`, and likewise `report`."""

import sys

from sextant_lab import PROGRAMS, run
from sextant_lab.program import LabError, say

try:
    if len(sys.argv) < 2 or sys.argv[1] not in PROGRAMS:
        raise LabError("name a command: train or report", 2)
    run(sys.argv[1], sys.argv[2:])
except LabError as error:
    say(f"sextant: error: {error}")
    sys.exit(error.status)
except KeyboardInterrupt:
    sys.exit(130)
