"""Each owner shares its own files, and the parties join them. All learn the sizes of the files and of the overlap."""

import numpy as np

import mpc

FILES = {"a": 3, "b": 2}

if __name__ == "__main__":
    mpc.init()
    for part in "train", "test":
        a, b = (
            np.concatenate([mpc.load_table(f"{name}/{part}-{i}.csv", owner=role, id="person") for i in range(count)])
            for role, (name, count) in enumerate(FILES.items())
        )
        joined = a.join(b)
        mpc.save(mpc.Table({name: joined[name] for name in joined}), f"joined/{part}")  # training needs no ids
        if mpc.role() == 0:
            print(f"{part}: A has {len(a):,} people and B {len(b):,}, with {len(joined):,} in common")
