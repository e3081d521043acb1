"""Writes the folder that the router loads."""

import hashlib
from pathlib import Path

import numpy as np

from lag_router import ROUTES
from lag_router._manifest import Manifest
from lag_router._scoring.model import Model
from lag_router._types import Exchange, Signals
from training.data import Example
from training.thresholds import RETRIEVE, fit_settings


def write(folder: Path, files: dict[str, bytes], validation: list[Example]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    # The settings are fitted to the very file that ships, which can't load without its digests.
    _save(Manifest(sha256=digests, settings={}, one_look_up=Signals(0, 0, 0)), folder)

    labelled = [example for example in validation if example.route]
    predictions = Model(folder).predict([Exchange(example.text) for example in labelled])
    raw = np.array([prediction.signals for prediction in predictions])
    routes = np.array([ROUTES.index(example.route) for example in labelled])
    typical = Signals(*np.median(raw[routes == RETRIEVE], axis=0).round(3).tolist())
    _save(Manifest(sha256=digests, settings=fit_settings(raw, routes), one_look_up=typical), folder)


def _save(manifest: Manifest, folder: Path) -> None:
    (folder / "manifest.json").write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
