"""A sentence encoder with heads for scope, depth, ambiguity and language."""

import json
from typing import NamedTuple

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torch.nn import functional
from transformers import BertModel

from training.data import Example

BASE = "sentence-transformers/all-MiniLM-L6-v2"
HEAD_SIZE = 32  # of one attention head
TOPIC_SIZE = 16  # of the space in which scope is measured

# The head's outputs. Output k of the first four is P(n > k | n > k - 1), for n look-ups, so their
# running product, P(n > k), can only fall.
DEPTH_STEPS, AMBIGUITY, FOREIGN = 4, 4, 5
OUTPUTS = 6


class Output(NamedTuple):
    scope: Tensor
    logits: Tensor
    vectors: Tensor  # a row for each token in the batch


class Layer(nn.Module):
    """A BERT layer whose heads and neurons can be cut out: see prune.py."""

    def __init__(self, bert: nn.Module) -> None:
        super().__init__()
        attention = bert.attention.self
        parts = attention.query, attention.key, attention.value
        self.project = linear(
            *(torch.cat([getattr(p, n) for p in parts]) for n in ("weight", "bias"))
        )
        self.mix, self.mixed = bert.attention.output.dense, bert.attention.output.LayerNorm
        self.widen = bert.intermediate.dense
        self.narrow, self.narrowed = bert.output.dense, bert.output.LayerNorm
        self.dropout = nn.Dropout(0.1)

    @property
    def heads(self) -> int:
        return self.mix.in_features // HEAD_SIZE

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        split = self.project(vectors).unflatten(-1, (3, self.heads, HEAD_SIZE))
        query, key, value = split.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        vectors = self.mixed(vectors + self.dropout(self.mix(attended.transpose(1, 2).flatten(2))))
        change = self.narrow(functional.gelu(self.widen(vectors)))
        return self.narrowed(vectors + self.dropout(change))


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        bert = BertModel.from_pretrained(BASE, add_pooling_layer=False)
        self.embeddings = bert.embeddings
        # Frozen, so that words which training never saw stay comparable with those it did.
        self.embeddings.word_embeddings.requires_grad_(False)
        self.layers = nn.ModuleList(map(Layer, bert.encoder.layer))
        self.head = nn.Linear(bert.config.hidden_size, OUTPUTS)
        self.topics = nn.Linear(bert.config.hidden_size, TOPIC_SIZE)

    def forward(self, rows: list[list[int]], layers: int | None = None) -> Output:
        ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
        mask = ids != 0
        vectors = self.embeddings(ids)
        for layer in self.layers[:layers]:
            vectors = layer(vectors, mask)
        return self._read(vectors, mask)

    @torch.autocast("cpu", enabled=False)  # scope is a small difference of large numbers
    def _read(self, vectors: Tensor, mask: Tensor) -> Output:
        shares = (mask / mask.sum(1, keepdim=True))[..., None]
        # For unit vectors, the mean squared distance from their centre is 1 - |centre|².
        centre = (functional.normalize(self.topics(vectors), dim=-1) * shares).sum(1)
        logits = self.head((vectors * shares).sum(1))
        return Output(1 - centre.square().sum(-1), logits, vectors[mask])


def linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


def targets(example: Example) -> list[float]:
    """What scope and then each of the head's outputs should be, or NaN where it isn't known."""
    depth = [torch.nan] * DEPTH_STEPS
    if example.look_ups is not None:
        known = min(example.look_ups + (not example.at_least), DEPTH_STEPS)
        depth[:known] = [float(example.look_ups > step) for step in range(known)]
    scope, ambiguity, foreign = (
        torch.nan if flag is None else float(flag)
        for flag in (example.several_topics, example.ambiguous, example.foreign)
    )
    return [scope, *depth, ambiguity, foreign]


def tokenizer_definition() -> str:
    """The base model's tokenizer, with no padding, and with "[SEP]" in a message as plain text."""
    with open(hf_hub_download(BASE, "tokenizer.json"), encoding="utf-8") as file:
        definition = json.load(file)
    definition.update(padding=None, truncation=None, post_processor=None, added_tokens=[])
    return json.dumps(definition, separators=(",", ":"))
