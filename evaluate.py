"""The same as `reader evaluate`."""

import sys

from reader.commands import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
