"""`mpc run`, and the cluster options that other commands take as well."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from mpc.errors import InvalidValueError

# Whatever follows the script is the script's own, even where it looks like an option.
CONTEXT = {"allow_interspersed_args": False}

ClusterOption = Annotated[Path | None, typer.Option(metavar="FILE", help="The cluster file of a real deployment.")]
RoleOption = Annotated[int | None, typer.Option(metavar="N", help="This party's role: 0, 1 or 2.")]
KeyOption = Annotated[Path | None, typer.Option(metavar="FILE", help="This party's private key.")]
CheckOption = Annotated[
    bool, typer.Option("--check", help="Keep the values in view, and stop at one out of range. For sample data only.")
]


def run(
    script: Annotated[str, typer.Argument(help="The Python script that every party runs.")],
    args: Annotated[list[str] | None, typer.Argument(help="Its arguments; {role} becomes each party's role.")] = None,
    cluster: ClusterOption = None,
    role: RoleOption = None,
    key: KeyOption = None,
    check: CheckOption = False,
) -> None:
    """Run a script as three local parties, or as one party of a real deployment."""
    arguments = _script_arguments(script, args or [])
    raise typer.Exit(launch(script, arguments, cluster=cluster, role=role, key=key, check=check))


def _script_arguments(script: str, args: list[str]) -> list[str]:
    """Refuses the two options whose misplacing would pass unnoticed, as an unchecked or a merely local run."""
    if args[:1] == ["--"]:
        return args[1:]
    for option in "--check", "--cluster":
        if any(arg.partition("=")[0] == option for arg in args):
            raise InvalidValueError(
                f"{option} goes before {script}. If it is the script's own option, put -- right after {script}"
            )
    return args


def launch(
    script: str,
    args: Sequence[str],
    *,
    cluster: Path | None,
    role: int | None,
    key: Path | None,
    check: bool = False,
    module: bool = False,
) -> int:
    """Run one party or three, as the options say, and return the exit status."""
    from mpc.launcher import run_local, run_party

    if cluster is None and role is None and key is None:
        return run_local(script, args, check=check, module=module)
    if check and cluster is not None:
        raise InvalidValueError("--check puts the values in view, so it is refused with --cluster: use it locally")
    if cluster is None or role is None or key is None:
        raise InvalidValueError("--cluster, --role and --key go together: give all three, or none for a local run")
    return run_party(script, args, cluster=cluster, role=role, key=key, module=module)
