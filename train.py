"""The same as `reader train`."""

import sys

from reader.commands import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
