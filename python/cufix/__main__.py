"""`python -m cufix`, and the `cufix` command of the wheel."""

import os
import sys
from typing import NoReturn

from ._program import PROGRAM, environment


def main() -> NoReturn:
    try:
        os.execve(PROGRAM, ["cufix", *sys.argv[1:]], environment())
    except OSError as error:
        print(f"error: cannot start {PROGRAM} ({error.strerror}); install cufix's wheel again", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
