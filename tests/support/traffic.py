"""Traffic for the tuning tests: the project's own messages, and a product with its own idea."""

import csv
import itertools
import json
import random

from places import ROOT

MESSAGES = ROOT / "training" / "messages" / "workplace.jsonl"
_THINGS = ("boiler", "grinder", "pump", "valve", "filter", "tray", "wand", "tank", "hopper", "seal")
_MODELS = ("Atlas-7", "Vega 2", "Orion", "Lyra Pro", "Nova X", "Rigel")


def own_messages(count):
    rows = [json.loads(line) for line in MESSAGES.read_text("utf-8").splitlines()]
    return random.Random(0).sample([row for row in rows if row.get("route")], count)


def house_rules():
    """In this product a price takes two systems to find, which no shipped model can know."""
    rows = []
    for thing, model in itertools.product(_THINGS, _MODELS):
        rows.append({"text": f"What is the price of the {model} {thing}?", "route": "decompose"})
        rows.append({"text": f"How do I clean the {model} {thing}?", "route": "retrieve"})
    return random.Random(0).sample(rows, len(rows))


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, ["text", "route", "hops"], extrasaction="ignore")
        table.writeheader()
        table.writerows(rows)
    return path
