"""A small bag of tokens that names a message's language, apart from the encoder.

The encoder is taught to read all languages alike, so it is the wrong place to tell them apart.
"""

import random
from itertools import accumulate

import torch
import wordfreq
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lag_router._scoring.windows import PADDING
from training import data
from training.batches import Batch, Row, stacked
from training.curriculum import Curriculum
from training.data import LANGUAGES, Example
from training.network import Inputs

# Languages that we don't route. Each has an output, since together they have nothing in common.
OTHERS = (
    "bg", "bn", "ca", "cs", "da", "el", "fa", "fi", "fil", "he", "hu", "id", "is", "lt", "lv", "mk",
    "nb", "pl", "ro", "sh", "sk", "sl", "sv", "ta", "tr", "uk", "ur", "vi",
)  # fmt: skip
NAMES = LANGUAGES + OTHERS
_ALIASES = {"hr": "sh", "no": "nb", "tl": "fil"}
WIDTH, PASSES, _ROWS = 24, 3, 256
MADE_UP = 3000  # rows for each language, in each pass
# What a token counts for, by segment: the person's last turn settles a message such as "16 GB".
SAY = (1.0, 1.0, 0.0, 0.15, 0.0, 0.0, 0.0, 0.0)


class LanguageNetwork(nn.Module):
    def __init__(self, tokens: int) -> None:
        super().__init__()
        self.table = nn.Embedding(tokens, WIDTH)
        nn.init.normal_(self.table.weight, std=0.01)
        self.head = nn.Linear(WIDTH, len(NAMES))

    def forward(self, inputs: Inputs) -> Tensor:
        says = torch.tensor(SAY)[inputs.segments] * (inputs.ids != PADDING)
        shares = says / says.sum(1, keepdim=True)
        return self.head((shares[:, None] @ self.table(inputs.ids))[:, 0])


def train(curriculum: Curriculum, tokens: int, rng: random.Random) -> LanguageNetwork:
    written = curriculum.in_any_language + data.draw(curriculum.public, 2, rng)
    network = LanguageNetwork(tokens)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.02, fused=True)
    lists = {name: _WordList(name) for name in NAMES}
    for _ in range(PASSES):
        for batch in _batches(written + _made_up(lists, rng), curriculum, rng):
            optimizer.zero_grad()
            wanted = batch.wanted[:, 0].long()
            cross_entropy(network(batch.inputs), wanted, label_smoothing=0.01).backward()
            optimizer.step()
        optimizer.param_groups[0]["lr"] /= 3
    return network


class _WordList:
    def __init__(self, language: str) -> None:
        frequencies = wordfreq.get_frequency_dict(language, wordlist="small")
        self._words = list(frequencies)
        self._totals = list(accumulate(frequencies.values()))

    def draw(self, count: int, rng: random.Random) -> list[str]:
        return rng.choices(self._words, cum_weights=self._totals, k=count)

    def rare(self, rng: random.Random) -> str:
        return rng.choice(self._words)


def _made_up(lists: dict[str, _WordList], rng: random.Random) -> list[Example]:
    """Words drawn by frequency. A foreign name or an English term doesn't change the language."""
    made = []
    for name, word_list in lists.items():
        for _ in range(MADE_UP):
            words = word_list.draw(rng.randint(2 if name in LANGUAGES else 3, 12), rng)
            lender = lists[rng.choice(NAMES) if name == "en" else "en"]
            words += [lender.rare(rng) for _ in range(rng.randint(0, len(words) // 3))]
            made.append(Example(("" if name in ("zh", "ja") else " ").join(words), language=name))
    return made


def _batches(examples: list[Example], curriculum: Curriculum, rng: random.Random) -> list[Batch]:
    rows = []
    for example in examples:
        if (name := _ALIASES.get(example.language, example.language)) in NAMES:
            layout = curriculum.batcher.windows.lay_out(example.text[:200], example.history[-2:])
            window = layout.windows[0]
            rows.append(Row([window], [NAMES.index(name)], []))
    rng.shuffle(rows)
    return [stacked(rows[start : start + _ROWS]) for start in range(0, len(rows), _ROWS)]
