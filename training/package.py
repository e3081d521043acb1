"""Calibrates a network, and writes the folder that the router loads."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lag_router import ROUTES, Config
from lag_router._manifest import Manifest
from lag_router._scoring.loading import forget, load_model
from lag_router._scoring.ngrams import NGrams
from lag_router._types import Exchange, Signals
from training import export
from training.batches import Batch, grouped, stacked
from training.calibrate import ROUTING, calibrate
from training.curriculum import Curriculum
from training.data import LANGUAGES, Example
from training.descent import quickly
from training.fast import FastNetwork
from training.languages import LanguageNetwork
from training.network import DIFFICULTY, Network
from training.thresholds import RETRIEVE, fit_settings


@torch.no_grad()
def write_encoder(
    folder: Path,
    network: Network,
    languages: LanguageNetwork,
    curriculum: Curriculum,
    sample: list[Batch],
) -> None:
    row = curriculum.batcher.row
    validation = sorted(curriculum.validation, key=lambda example: len(row(example).picks))
    with quickly():
        logits = [network(stacked(rows).inputs).logits for rows in grouped([*map(row, validation)])]
    calibrate(network.head, torch.cat(logits), validation, (*ROUTING, DIFFICULTY))
    files = {
        "model.onnx": export.encoder_to_onnx(network, languages, sample),
        "tokenizer.json": curriculum.tokenizer_definition.encode(),
    }
    _write(folder, files, validation, Config(), version=2, languages=LANGUAGES)


@torch.no_grad()
def write_fast(folder: Path, network: FastNetwork, curriculum: Curriculum) -> None:
    validation = [e for e in curriculum.validation if e.language == "en" and not e.history]
    logits = [network([NGrams().encode(example.text).ids]).logits for example in validation]
    calibrate(network.head, torch.cat(logits), validation)
    _write(folder, {"model.onnx": export.fast_to_onnx(network)}, validation, Config.preset("fast"))


def _write(
    folder: Path, files: dict[str, bytes], validation: list[Example], shipped: Config, **kind: Any
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    # The settings are fitted to the very file that ships, which can't load without its digests.
    _save(Manifest(**kind, sha256=digests, settings={}, one_look_up=Signals(0, 0, 0)), folder)

    forget(folder)
    predictions = load_model(folder).predict([Exchange(e.text, e.history) for e in validation])
    raw = np.array([prediction.signals for prediction in predictions])
    routes = np.array([ROUTES.index(example.route) for example in validation])
    weights = np.array([example.weight for example in validation])
    settings = fit_settings(raw, routes, weights, shipped)
    typical = Signals(*np.median(raw[routes == RETRIEVE], axis=0).round(3).tolist())
    _save(Manifest(**kind, sha256=digests, settings=settings, one_look_up=typical), folder)


def _save(manifest: Manifest, folder: Path) -> None:
    (folder / "manifest.json").write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
