"""What each party runs. Party 0 has an image, party 1 a model, and only party 0 learns the answer."""

import argparse

import numpy as np

import mpc

CLIENT, MODEL_OWNER = 0, 1

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="an ONNX file, which only party 1 opens")
parser.add_argument("image", help="a .npy file, which only party 0 opens")
options = parser.parse_args()

mpc.init()
model = mpc.io.import_onnx(options.model, owner=MODEL_OWNER)
image = mpc.share(np.load(options.image) if mpc.role() == CLIENT else None, owner=CLIENT)
label, _ = model(image)  # the probabilities would tell the client more about the model
answer = label.reveal(to=CLIENT)
if mpc.role() == CLIENT:
    print(f"digit={answer[0]}")
