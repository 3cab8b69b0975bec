"""Runs the command line as `python -m ProstAttentionLib`."""

import sys

from ProstAttentionLib.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
