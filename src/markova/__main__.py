"""`python -m markova` is the `markova` command."""

import sys

from markova.cli.main import main

sys.exit(main())
