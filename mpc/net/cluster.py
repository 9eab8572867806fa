"""The cluster file, which all parties hold, and the key file, which each keeps to itself."""

import os
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any, Self

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from mpc.errors import FileError, InvalidValueError, MissingFileError
from mpc.net.address import Address
from mpc.net.network import ROLES

FORMAT = 1
MAX_FILE_BYTES = 1 << 16
_CURVE_KEY_BYTES = 32

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Key:
    """A Curve25519 private key."""

    secret: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(_CURVE_KEY_BYTES))

    @property
    def public(self) -> bytes:
        return X25519PrivateKey.from_private_bytes(self.secret).public_key().public_bytes_raw()

    @classmethod
    def read(cls, path: FilePath) -> Self:
        table = _read_toml(path, "key file")
        try:
            if not table.keys() & {"format", "secret_key"}:
                raise InvalidValueError("it holds no private key: give the file that `mpc keygen --out` wrote")
            _check_format(table)
            key = cls(_parse_key(table, "secret_key"))
        except InvalidValueError as error:
            raise InvalidValueError(f"key file {path}: {error}") from None
        if os.stat(path).st_mode & 0o077:
            raise FileError(f"other users can open the key file {path}: run `chmod 600 {path}`")
        return key

    def write(self, path: FilePath) -> None:
        """Write a new file that only its owner can read."""
        text = (
            f"# Keep this file private. Its public key is {self.public.hex()}\n"
            f'format = {FORMAT}\nsecret_key = "{self.secret.hex()}"\n'
        )
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            try:
                with open(descriptor, "w", encoding="utf-8") as file:
                    file.write(text)
            except OSError:
                os.unlink(path)
                raise
        except FileExistsError:
            raise FileError(f"{path} exists, and a key is never overwritten: choose another name") from None
        except OSError as error:
            raise FileError(f"cannot write the key file {path}: {error.strerror}") from None


@dataclass(frozen=True)
class Party:
    """One block of the cluster file."""

    role: int
    address: Address
    public_key: bytes
    listen: Address | None = None

    def __str__(self) -> str:
        return f"party {self.role} ({self.address})"

    @property
    def listener(self) -> Address:
        return self.listen or self.address.default_listener()

    def block(self) -> str:
        listen = f'listen = "{self.listen}"\n' if self.listen else ""
        return (
            f'[[party]]\nformat = {FORMAT}\nrole = {self.role}\naddress = "{self.address}"\n'
            f'{listen}public_key = "{self.public_key.hex()}"\n\n'
        )


@dataclass(frozen=True)
class Cluster:
    parties: tuple[Party, ...]
    """In the order of their roles."""

    @classmethod
    def of(cls, parties: Iterable[Party]) -> Self:
        ordered = tuple(sorted(parties, key=lambda party: party.role))
        for role in ROLES:
            if (count := sum(party.role == role for party in ordered)) != 1:
                raise InvalidValueError(
                    f"it has {count} blocks for party {role}: join one from `mpc keygen` for each of roles 0, 1 and 2"
                )
        for one, other in combinations(ordered, 2):
            if one.public_key == other.public_key:
                raise InvalidValueError(f"{one} and {other} have the same key: each must run `mpc keygen` itself")
            if one.address.host == other.address.host and abs(one.address.port - other.address.port) < 2:
                raise InvalidValueError(
                    f"the ports of {one} and {other} overlap: each uses the next port too, so space them by 2"
                )
        return cls(ordered)

    @classmethod
    def read(cls, path: FilePath) -> Self:
        table = _read_toml(path, "cluster file")
        blocks = table.pop("party", None)
        try:
            if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
                raise InvalidValueError("it has no [[party]] blocks: join the three that `mpc keygen` printed")
            parties = [_parse_party(number, block) for number, block in enumerate(blocks, 1)]
            _refuse_unknown(table, ())
            return cls.of(parties)
        except InvalidValueError as error:
            raise InvalidValueError(f"cluster file {path}: {error}") from None

    def text(self) -> str:
        return "".join(party.block() for party in self.parties)

    def check_key(self, role: int, key: Key) -> None:
        """Refuse a key that is not that role's."""
        check_role(role)
        owners = [party.role for party in self.parties if party.public_key == key.public]
        if not owners:
            raise InvalidValueError(
                f"this key is not in the cluster file: use the key that was made together with party {role}'s block"
            )
        if owners != [role]:
            raise InvalidValueError(f"this is party {owners[0]}'s key, not party {role}'s: change the role or the key")


def check_role(role: object) -> None:
    if type(role) is not int or role not in ROLES:
        raise InvalidValueError(f"the role must be 0, 1 or 2, not {role!r}")


def _read_toml(path: FilePath, kind: str) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise MissingFileError(f"the {kind} {path} does not exist: check the path") from None
    except OSError as error:
        raise FileError(f"cannot read the {kind} {path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise InvalidValueError(f"{path} is over {MAX_FILE_BYTES} bytes, so it is no {kind}: check the path")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InvalidValueError(f"the {kind} {path} is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InvalidValueError(
            f"the {kind} {path} is not TOML: {error}; keep the text as `mpc keygen` gave it"
        ) from None


def _parse_party(number: int, block: dict[str, Any]) -> Party:
    try:
        _check_format(block)
        _refuse_unknown(block, ("format", "role", "address", "listen", "public_key"))
        role = _required(block, "role")
        check_role(role)
        address = Address.parse(str(_required(block, "address")))
        listen = Address.parse(str(block["listen"])) if "listen" in block else None
        return Party(role, address, _parse_key(block, "public_key"), listen)
    except InvalidValueError as error:
        raise InvalidValueError(f"block {number}: {error}") from None


def _required(table: dict[str, Any], name: str) -> Any:
    if name not in table:
        raise InvalidValueError(f"`{name}` is missing: keep the text as `mpc keygen` gave it")
    return table[name]


def _refuse_unknown(table: dict[str, Any], known: tuple[str, ...]) -> None:
    for name in table:
        if name not in known:
            raise InvalidValueError(f"{name!r} is not a setting here: correct or remove it")


def _check_format(table: dict[str, Any]) -> None:
    version = _required(table, "format")
    if type(version) is not int:
        raise InvalidValueError("`format` must be a whole number, without quotes")
    if version != FORMAT:
        raise InvalidValueError(f"it is in format {version}, and this release reads format {FORMAT}: upgrade mpc")


def _parse_key(table: dict[str, Any], name: str) -> bytes:
    digits = str(_required(table, name)).strip()
    if not re.fullmatch("[0-9a-fA-F]{64}", digits):
        raise InvalidValueError(f"`{name}` must be 64 hexadecimal digits: copy it whole")
    return bytes.fromhex(digits)
