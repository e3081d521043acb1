"""What one pass of training reads."""

import random
from pathlib import Path

from lag_router._scoring.tokens import compiled
from lag_router._scoring.windows import Windows
from training import data
from training.augment import Augmenter
from training.batches import Batch, Batcher
from training.data import LANGUAGES, Example

PUBLIC_SHARE = 0.4  # of each source's cap, in one pass
# These files are small, and the nearest to everyday traffic, so a pass reads them again.
REREAD = {
    "oasst1": 1, "kinds": 1, "searches": 1, "unclear": 1, "lookups": 1, "recaps": 2, "names": 4,
    "pastes": 3, "trivia_romance": 3, "trivia_de_nl_ru_ar": 3, "trivia_zh_ja_ko_hi": 3,
}  # fmt: skip


class Curriculum:
    def __init__(self, folder: Path, tokenizer_definition: str) -> None:
        own, people = data.own_messages(), data.peoples_messages(folder)
        self.public, public_validation = data.public_messages(folder)
        self.in_any_language = own.training
        self.own = [example for example in own.training if example.language in LANGUAGES]
        self.people = people.training
        held_back = own.validation + people.validation
        held_back += data.draw(public_validation, 0.1, random.Random(0))
        self.validation = [e for e in held_back if e.route and e.source != "replies"]
        self.tokenizer_definition = tokenizer_definition
        self.batcher = Batcher(Windows(compiled(tokenizer_definition)), self.own)

    def a_pass(self, rng: random.Random) -> list[Batch]:
        """All the labelled messages, and a fresh draw of the public and the made-up ones."""
        augmenter = Augmenter(self.own, rng)
        examples = self.own + self.people + data.draw(self.public, PUBLIC_SHARE, rng)
        examples += [e for e in examples for _ in range(REREAD.get(e.source, 0))]
        return self.batcher.noisy([*map(augmenter.varied, examples + augmenter.made())], rng)

    def unlabelled(self, count: int, rng: random.Random) -> list[Batch]:
        return self.batcher.noisy(Augmenter(self.own, rng).remixed(count), rng)

    def sample(self, count: int, rng: random.Random) -> list[Batch]:
        drawn: list[Example] = rng.sample(self.own + self.people, count)
        return self.batcher.noisy(drawn, rng)
