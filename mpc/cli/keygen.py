"""`mpc keygen`."""

from pathlib import Path
from typing import Annotated

import typer


def keygen(
    role: Annotated[int, typer.Option(metavar="N", help="This party's role: 0, 1 or 2.")],
    address: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where the others reach this party. The next port is used too.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The private key's file, which must not exist.")],
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Where to listen, if that differs, as behind NAT.")
    ] = None,
) -> None:
    """Write a private key, and print this party's block for the cluster file."""
    from mpc.net.address import Address
    from mpc.net.cluster import Key, Party, check_role

    check_role(role)
    key = Key.generate()
    party = Party(role, Address.parse(address), key.public, None if listen is None else Address.parse(listen))
    key.write(out)
    typer.echo(party.block(), nl=False)
    typer.echo(f"Wrote {out}. Keep it private, and send the block to the other two parties.", err=True)
