"""`mpc doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from mpc.version import __version__


def doctor(
    cluster: Annotated[Path, typer.Option(metavar="FILE", help="The cluster file.")],
    role: Annotated[int, typer.Option(metavar="N", help="This party's role: 0, 1 or 2.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="This party's private key.")],
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait for the others.")] = 60.0,
) -> None:
    """Check a deployment and measure its links. All three parties run it at the same time."""
    from mpc.net import survey, tcp
    from mpc.net.cluster import Cluster, Key
    from mpc.net.network import check_timeout

    members, own_key = Cluster.read(cluster), Key.read(key)
    members.check_key(role, own_key)
    check_timeout(timeout)
    typer.echo(f"ok: {key} is the key of {members.parties[role]}")
    typer.echo(f"Waiting up to {timeout:g} s for the others to run `mpc doctor`.", err=True)
    network = tcp.connect(members, role, own_key, terms={"mode": "doctor"}, timeout=timeout)
    try:
        typer.echo("ok: both peers proved their keys, and both ports are open in both directions")
        typer.echo(f"ok: all three have release {__version__} and the same cluster file")
        for peer, link in survey.each_link(network).items():
            figures = f"round trip {link.round_trip * 1e3:.2f} ms, bandwidth {link.bandwidth / 1e6:.1f} MB/s"
            typer.echo(f"{members.parties[peer]}: {figures}")
        network.close()
    finally:
        network.abort("`mpc doctor` was interrupted")
