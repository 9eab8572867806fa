"""The `mpc` command. A command imports what is slow to load only when it runs."""

import sys

import typer

from mpc.cli import bench, demo, doctor, keygen, reconstruct, run, share, train
from mpc.errors import Error

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo.demo)
app.command()(share.share)
app.command()(reconstruct.reconstruct)
app.command(context_settings=run.CONTEXT)(run.run)
app.command()(train.train)
app.command()(keygen.keygen)
app.command()(doctor.doctor)
app.command()(bench.bench)


@app.callback()
def commands() -> None:
    """Compute on data that three parties hold as secret shares."""


def main() -> None:
    try:
        app(prog_name="mpc")
    except Error as error:
        sys.exit(f"error: {error}")
