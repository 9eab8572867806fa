"""`mpc demo`."""

import runpy
import sys
from pathlib import Path
from typing import Annotated

import typer

_PACKAGE = Path(__file__).parents[1]
_PLACES = _PACKAGE / "uci_housing", _PACKAGE.parent / "examples" / "uci_housing"  # in a wheel; in a checkout


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Keep the shares here, and plot the results.")
    ] = None,
) -> None:
    """Train the housing regression as three processes, and show the results beside plaintext."""
    from mpc.store.atomic import file_errors

    folder = next(place for place in _PLACES if (place / "run.py").exists())
    sys.path.insert(0, str(folder))
    sys.argv = ["run.py", *([f"--out={out}"] if out else [])]
    with file_errors("write", out or "the demo's files"):
        runpy.run_path(str(folder / "run.py"), run_name="__main__")
