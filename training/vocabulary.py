"""The base model's 250,000 tokens, folded to lower case and cut to what our languages need."""

import json
import math
import unicodedata
from collections import Counter
from typing import Any, NamedTuple

import tokenizers
import wordfreq
from huggingface_hub import hf_hub_download

from lag_router._scoring.windows import UNKNOWN

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The tokens kept for each language, commonest first. Many are shared.
QUOTAS = {
    "en": 20_000, "es": 6000, "de": 6000, "fr": 6000, "pt": 6000, "it": 6000, "nl": 5500,
    "ru": 7000, "zh": 8000, "ja": 5500, "ko": 3500, "ar": 4500, "hi": 3000,
}  # fmt: skip
# With a space in them, no text can spell these. They stand for the first four of the base model.
SPECIAL = ("[ start]", "[ padding]", "[ end]", "[ unknown]")
_WORDS_READ = 60_000
_UNSPACED = ("zh", "ja", "ko")  # Korean has spaces, but its word list holds parts of words


class Vocabulary(NamedTuple):
    definition: str  # a tokenizer.json
    base_ids: list[int]  # where each token's vector is in the base model


def build(texts: list[str]) -> Vocabulary:
    """`texts` add what word lists lack: punctuation, code, and words run together."""
    with open(hf_hub_download(BASE, "tokenizer.json"), encoding="utf-8") as file:
        folded = _folded(json.load(file)["model"]["vocab"])
    whole = tokenizers.Tokenizer.from_str(_definition(folded))
    kept = {piece for piece in folded if _is_a_building_block(piece)}
    for language, quota in QUOTAS.items():
        kept |= {piece for piece, _ in _use_in(language, whole).most_common(quota)}
    seen = Counter(piece for text in texts for piece in whole.encode(text).tokens)
    kept |= {piece for piece, count in seen.items() if count >= 3}
    pieces = {piece: entry for piece, entry in folded.items() if piece in kept or piece in SPECIAL}
    return Vocabulary(_definition(pieces), [base_id for _, base_id in pieces.values()])


def _folded(scored: list[tuple[str, float]]) -> dict[str, tuple[float, int]]:
    """Case tells who typed a message, not what it needs. Each token keeps its commonest form."""
    folded: dict[str, tuple[float, int]] = {}
    renamed = [*((piece, 0.0) for piece in SPECIAL), *scored[len(SPECIAL) : -1]]  # less <mask>
    for base_id, (piece, score) in enumerate(renamed):
        if (lower := piece.lower()) in folded:
            known, known_id = folded[lower]
            total = math.log(math.exp(known) + math.exp(score))
            folded[lower] = total, known_id if known >= score else base_id
        else:
            folded[lower] = score, base_id
    return folded


def _is_a_building_block(piece: str) -> bool:
    """Single letters spell any word, and emoji stay apart from the letters of unknown scripts."""
    if len(letter := piece.removeprefix("▁") or piece) > 1:
        return False
    return ord(letter) < 0x250 or unicodedata.category(letter)[0] in "SP"


def _use_in(language: str, tokenizer: Any) -> Counter[str]:
    use: Counter[str] = Counter()
    frequencies = wordfreq.get_frequency_dict(language)
    for word in wordfreq.top_n_list(language, _WORDS_READ):
        for piece in tokenizer.encode(word).tokens:
            use[piece] += frequencies[word]
        if language in _UNSPACED:
            for piece in tokenizer.model.tokenize(word):
                use[piece.value] += frequencies[word]
    return use


def _definition(pieces: dict[str, tuple[float, int]]) -> str:
    scored = [(piece, round(score, 2)) for piece, (score, _) in pieces.items()]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(scored, UNKNOWN))
    steps = tokenizers.normalizers
    tokenizer.normalizer = steps.Sequence([steps.NFKC(), steps.Lowercase()])
    splits = tokenizers.pre_tokenizers
    tokenizer.pre_tokenizer = splits.Sequence([splits.WhitespaceSplit(), splits.Metaspace()])
    return str(tokenizer.to_str())
