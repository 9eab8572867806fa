"""The owner's converter: from a line of the census file to slots. No other party runs it."""

import json
import math
import zlib
from pathlib import Path

import mpc


class Reader(mpc.jobs.Reader):
    def init(self):
        self.vocabulary = json.loads(Path(self.hyper_parameters["vocabulary"]).read_text(encoding="utf-8"))

    def generate_sample(self, line):
        person = dict(zip(self.vocabulary["columns"], line.split(","), strict=True))
        age, years, hours = (float(person[name]) for name in ("age", "education_num", "hours_per_week"))
        gain, loss = float(person["capital_gain"]), float(person["capital_loss"])
        numbers = [(age - 39) / 14, (years - 10) / 2.6, (hours - 40) / 12, loss / 400]
        yield {
            "label": int(person["income"] == "True"),
            "numbers": [*numbers, math.log1p(gain) / 2.5, min(gain, 20_000) / 3000, math.log1p(loss) / 1.6],
            "education_x_occupation": crossed(person["education"], person["occupation"]),
            "age_x_marital_status": crossed(int(age // 10), person["marital_status"]),
            # A category that training never saw gets the padding, 0.
            **{name: ids.get(person[name], []) for name, ids in self.vocabulary["ids"].items()},
        }


def crossed(*values):
    return zlib.crc32(repr(values).encode())
