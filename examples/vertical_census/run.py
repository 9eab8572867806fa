"""Two owners join their columns of the census privately, and train one network on them as three local parties."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

import numpy as np
import yaml
from census import Columns
from census_jobs import command, last_auc, load_parts, parse_options, plaintext_auc, workspace
from join import FILES

KNOWN = 0.9
"""The share of all people that each owner has."""


def own_columns(rows: Columns, training: Columns, numbers: list[str], tables: dict[str, int]) -> Columns:
    """What an owner can prepare alone: standardised numbers, and categories as ids with 0 for an unknown one."""
    columns = {name: (rows[name] - training[name].mean()) / (training[name].std() or 1) for name in numbers}
    for name in tables:
        ids = {category: id for id, category in enumerate(np.unique(training[name]), 1)}
        columns[name] = np.array([ids.get(category, 0) for category in rows[name]])
    return columns


def write_owners(parts: dict[str, Columns], towers: dict[str, dict], folder: Path) -> None:
    rng = np.random.default_rng(0)
    for rows in parts.values():
        rows["log_capital_gain"] = np.log1p(rows["capital_gain"])
        rows["capital_gain"] = np.minimum(rows["capital_gain"], 20_000)
    for owner, count in FILES.items():
        (folder / owner).mkdir(exist_ok=True)
        for part, rows in parts.items():
            people = np.arange(len(rows["income"]))
            columns = {"person": people, **own_columns(rows, parts["train"], **towers[owner])}
            columns |= {"income": rows["income"]} if owner == "b" else {}
            table = rng.permutation(np.column_stack(list(columns.values())))[: int(KNOWN * len(people))]
            for number, piece in enumerate(np.array_split(table, count)):
                path = folder / owner / f"{part}-{number}.csv"
                np.savetxt(path, piece, "%.7g", ",", header=",".join(columns), comments="")


if __name__ == "__main__":
    options = parse_options(__doc__)
    with workspace(Path(__file__).parent, options.out) as folder:
        towers = yaml.safe_load((folder / "job.yaml").read_bytes())["hyper_parameters"]["towers"]
        if not (folder / "checkpoints").exists():  # another join would give a resumed run another order
            write_owners(load_parts(options), towers, folder)
            command(folder, "run", "join.py")
        command(folder, "train", "job.yaml")
        for owner, tower in towers.items():
            print(f"{owner}_alone_auc={plaintext_auc(folder, towers={owner: tower}):.4f}")
        print(f"plaintext_auc={plaintext_auc(folder):.4f}")
        print(f"test_auc={last_auc(folder / 'reports/test.party1.jsonl'):.4f}")
