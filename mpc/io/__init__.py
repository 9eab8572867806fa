"""Feeds, checkpoints and models, in and out of Programs."""

from mpc.io.checkpoint import load, load_metadata, save
from mpc.io.loader import DataLoader
from mpc.io.model import load_inference_model, save_inference_model
from mpc.io.onnx import import_onnx

__all__ = ["DataLoader", "import_onnx", "load", "load_inference_model", "load_metadata", "save", "save_inference_model"]
