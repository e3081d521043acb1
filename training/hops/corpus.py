"""Questions with their passages: the model-written ones in corpora/, and a public set."""

import random
import re
import string
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from benchmarks.hops import read_corpus
from lag_router import Passage
from lag_router._english.words import FUNCTION_WORDS

_FOLDER = Path(__file__).parent / "corpora"
FIRMS = sorted(_FOLDER.glob("*.txt"))
VOLUMES = sorted(_FOLDER.glob("encyclopedia/*.txt"))
# Never trained on. The thresholds in lag_router/_hops/trail.py are chosen on these.
HELD_BACK = ("hotels", "museum", "telecom", "music", "places", "sport")
LOOKALIKES = 9
_OPENINGS = ("What is the", "Who", "When did the", "Where was", "Which")


class Example(NamedTuple):
    question: str
    gold: tuple[str, ...]


class Corpus(NamedTuple):
    passages: list[Passage]
    examples: list[Example]


def read_written(path: Path, layout: str = "{title}. {text}") -> Corpus:
    """A line is "# a document's title", "id: a passage", or "? gold ids: a question"."""
    corpus, title = Corpus([], []), ""
    for line in path.read_text(encoding="utf-8").splitlines():
        key, _, text = line.partition(": ")
        if line.startswith("#"):
            title = line.removeprefix("# ")
        elif line.startswith("?"):
            gold = tuple(f"{path.stem}/{each}" for each in key.split()[1:])
            corpus.examples.append(Example(text, gold))
        else:
            text = text.replace(r"\n", "\n").replace(r"\t", "\t")
            laid_out = layout.format(title=title, text=text)
            corpus.passages.append(Passage(laid_out, f"{path.stem}/{key}"))
    return corpus


def encyclopedia(volumes: Iterable[Path], layout: str = "{title}. {text}") -> Corpus:
    """Those volumes' questions, asked of every volume, so that a search has much to get wrong."""
    passages = [passage for path in VOLUMES for passage in read_written(path, layout).passages]
    return Corpus(passages, [each for path in volumes for each in read_written(path).examples])


def with_lookalikes(corpus: Corpus) -> Corpus:
    """A real firm has dozens of contracts, so the question alone can't find the right one.

    Each passage at the far end of a bridge is copied, with other names and another link.
    """
    texts = {passage.id: passage.text for passage in corpus.passages}
    links: dict[str, set[str]] = {}
    for question, gold in corpus.examples:
        for near, far in pairwise(gold):
            if not _words(question) & _names(texts[far]):
                shared = _words(texts[near]) & _words(texts[far]) - _words(question)
                links.setdefault(far, _names(texts[far])).update(shared)
    for question, gold in corpus.examples:
        if not _words(question) & links.get(gold[0], set()):
            links.pop(gold[0], None)  # a copy would answer this question just as well
    chance = random.Random(0)
    copies = [
        Passage(_disguised(texts[key], words, chance), f"{key}-{number}")
        for key, words in links.items()
        for number in range(LOOKALIKES)
    ]
    passages = [*corpus.passages, *copies]
    return Corpus(chance.sample(passages, len(passages)), corpus.examples)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower())) - FUNCTION_WORDS


def _names(text: str) -> set[str]:
    return _words(" ".join(re.findall(r"(?<=[\w,] )[A-Z]\w*|\w*\d\w*", text)))


def _disguised(text: str, words: set[str], chance: random.Random) -> str:
    alphabets = ("aeiou", "bcdfghklmnprstvw", string.ascii_uppercase, string.digits)

    def other(letter: str) -> str:
        return chance.choice(next((each for each in alphabets if letter in each), letter))

    return re.sub(
        r"\w+", lambda w: "".join(map(other, w[0])) if w[0].lower() in words else w[0], text
    )


def padded(corpus: Corpus, filler: Corpus) -> Corpus:
    """As chunks that hold other matters too."""
    chance = random.Random(0)

    def pad(passage: Passage) -> Passage:
        title, _, text = passage.text.partition("\n")
        paragraphs = [text, *(other.text for other in chance.sample(filler.passages, 2))]
        return Passage("\n".join([title, *chance.sample(paragraphs, 3)]), passage.id)

    return Corpus(list(map(pad, corpus.passages)), corpus.examples)


def with_single_hops(corpus: Corpus) -> Corpus:
    """Add rough one-hop questions, or the ranker would learn that an encyclopedia means hops."""
    chance = random.Random(0)
    asked = [word for e in corpus.examples for word in e.question.split() if word.islower()]
    made = []
    for passage in chance.sample(corpus.passages, len(corpus.examples) // 2):
        title, _, text = passage.text.partition(". ")
        words = re.findall(r"\w+", text)
        start = chance.randrange(len(words))
        said = [
            *words[start : start + chance.randint(2, 6)],
            *chance.sample(asked, chance.randint(1, 3)),
        ]
        subject = title.partition(" (")[0].split()[chance.choice([0, 0, -1]) :]
        question = f"{chance.choice(_OPENINGS)} {' '.join([*said, 'of', *subject])}?"
        made.append(Example(chance.choice([question, question.lower()]), (passage.id,)))
    return Corpus(corpus.passages, corpus.examples + made)


def read_public(folder: Path) -> Corpus:
    passages, rows = read_corpus(folder)
    return Corpus(passages, [Example(row["text"], tuple(row["supporting"])) for row in rows])
