"""Train wide & deep on the census as three local parties, and test it beside its plaintext twin."""

import json
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from census import Columns
from census_jobs import command, last_auc, load_parts, parse_options, plaintext_auc, workspace

CATEGORIES = ("workclass", "education", "marital_status", "occupation", "relationship", "sex")
SHARD_ROWS = 10_000


def write_data(parts: dict[str, Columns], folder: Path) -> None:
    """The owner's files: shards of raw rows, and an id for each category."""
    for part, columns in parts.items():
        lines = [",".join(map(str, row)) + "\n" for row in zip(*columns.values(), strict=True)]
        (folder / part).mkdir(parents=True, exist_ok=True)
        for stale in (folder / part).glob("part-*.csv"):
            stale.unlink()
        for number, start in enumerate(range(0, len(lines), SHARD_ROWS)):
            (folder / part / f"part-{number}.csv").write_text("".join(lines[start : start + SHARD_ROWS]), "utf-8")
    ids = {name: {x: i for i, x in enumerate(sorted(set(parts["train"][name])), 1)} for name in CATEGORIES}
    (folder / "vocabulary.json").write_text(json.dumps({"columns": list(parts["train"]), "ids": ids}), "utf-8")


if __name__ == "__main__":
    options = parse_options(__doc__)
    with workspace(Path(__file__).parent, options.out) as folder:
        write_data(load_parts(options), folder / "data")
        command(folder, "train", "job.yaml")
        print(f"plaintext_auc={plaintext_auc(folder):.4f}")
        print(f"test_auc={last_auc(folder / 'reports/test.party0.jsonl'):.4f}")
