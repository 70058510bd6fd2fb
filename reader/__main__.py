"""`python -m reader`, which is what `torchrun -m` needs."""

import sys

from reader.commands import main

sys.exit(main())
