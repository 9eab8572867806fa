"""`mpc train`: a job from a YAML file."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mpc.cli.run import CheckOption, ClusterOption, KeyOption, RoleOption, launch
from mpc.errors import Error


def train(
    job: Annotated[str, typer.Argument(help="The job's YAML file; {role} becomes each party's role.")],
    cluster: ClusterOption = None,
    role: RoleOption = None,
    key: KeyOption = None,
    check: CheckOption = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan, its traffic and its reveals. Needs no peers or data.")
    ] = False,
) -> None:
    """Run a training or inference job as three local parties, or as one party of a real deployment."""
    from mpc.jobs import dry_run as planning
    from mpc.jobs.job_file import read_job
    from mpc.launcher.party import describe
    from mpc.net.cluster import check_role
    from mpc.net.network import ROLES

    if role is not None:
        check_role(role)
    roles = [role] if role is not None else ROLES[:1] if dry_run else ROLES
    jobs = [read_job(Path(job.replace("{role}", str(each))), each, warn=each == roles[0]) for each in roles]
    if dry_run:
        try:
            print("\n".join(planning.dry_run(jobs[0])))
        except Error as error:  # with its line in the model, as the launcher would show it
            sys.exit(describe(error, job))
        return
    arguments = [job, "together" if cluster is None else "apart"]
    raise typer.Exit(launch("mpc.jobs.party", arguments, cluster=cluster, role=role, key=key, check=check, module=True))
