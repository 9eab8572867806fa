"""What each of the three parties runs: party.py FOLDER CLASSES ROUNDS. It never sees an image or an update."""

import sys
from pathlib import Path

from network import Network

import mpc
from mpc import federated

folder, classes, rounds = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
trainers = (folder / "trainers.txt").read_text(encoding="utf-8").split()

mpc.init()
with federated.Server(Network(classes, seed=0).local.initial_model(), trainers, folder, minimum=3) as server:
    while server.last_round < rounds:
        server.run_round()
