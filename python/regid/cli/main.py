"""Parses the command line and runs a subcommand."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from regid._version import __version__
from regid.cli.demo import run_demo
from regid.errors import DataError, EstimationError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="regid", description="Regularized identification of dynamic systems.")
    parser.add_argument("--version", action="version", version=f"regid {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    demo = commands.add_parser("demo", help="fit a short noisy record with and without regularization")
    demo.add_argument("--plot", type=Path, default=Path("regid-demo.png"), help="where to write the plot (%(default)s)")
    parsed = parser.parse_args(arguments)
    try:
        run_demo(parsed.plot)
    except (DataError, EstimationError, ImportError, OSError) as error:
        print(f"regid: {error}", file=sys.stderr)
        return 1
    return 0
