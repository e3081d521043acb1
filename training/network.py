"""An encoder that reads a message with its history, and the heads on top of it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import BertModel

from lag_router._scoring.windows import CONTINUATION, HISTORY_TOKENS, MESSAGE_TOKENS, PADDING
from training.vocabulary import BASE

HEAD_SIZE = 32  # of one attention head
TOPIC_SIZE = 16  # of the space in which scope is measured
SEGMENTS, PLACES = 8, MESSAGE_TOKENS + HISTORY_TOKENS + 2

# The head's outputs. Output k of the first four is P(n > k | n > k - 1), for n look-ups, so their
# running product, P(n > k), can only fall. The last two are each given that the message leans on
# its history: it answers a question back, or it accepts an offer.
DEPTH_STEPS, AMBIGUITY, DIFFICULTY, LEANS, ANSWERS, ACCEPTS = 4, 4, 5, 6, 7, 8
OUTPUTS = 9


class Inputs(NamedTuple):
    """A row for each window."""

    ids: Tensor
    segments: Tensor
    owners: Tensor  # the message that each window is part of, counting up from 0


class Output(NamedTuple):
    scope: Tensor
    logits: Tensor
    picks: Tensor  # for each token that is not padding: whether it belongs in the query
    vectors: Tensor  # likewise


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

    @property
    def heads(self) -> int:
        return self.mix.in_features // HEAD_SIZE

    def forward(self, vectors: Tensor, bias: Tensor) -> Tensor:
        split = self.project(vectors).unflatten(-1, (3, self.heads, HEAD_SIZE))
        query, key, value = split.permute(2, 0, 3, 1, 4).unbind()
        # On rows as short as ours, plain attention beats the fused kernel.
        attended = (query @ key.mT * HEAD_SIZE**-0.5 + bias).softmax(-1) @ value
        vectors = self.mixed(vectors + self.mix(attended.transpose(1, 2).flatten(2)))
        return self.narrowed(vectors + self.narrow(functional.gelu(self.widen(vectors))))


class Network(nn.Module):
    def __init__(self, base_ids: list[int]) -> None:
        super().__init__()
        bert = BertModel.from_pretrained(BASE, add_pooling_layer=False)
        given, width = bert.embeddings, bert.config.hidden_size
        # Frozen, so that words which training never saw stay comparable with those it did.
        self.words = nn.Embedding.from_pretrained(given.word_embeddings.weight[base_ids].detach())
        places = given.position_embeddings.weight[:PLACES] + given.token_type_embeddings.weight[0]
        self.places = nn.Parameter(places.detach())
        marks = torch.randn(SEGMENTS, width) * 0.15 * self.words.weight.std()
        self.segments = nn.Parameter(marks.index_fill(0, torch.tensor(0), 0))
        self.embedded = given.LayerNorm
        self.layers = nn.ModuleList(map(Layer, bert.encoder.layer))
        self.weigh = linear(torch.zeros(1, width), torch.zeros(1))
        self.head = nn.Linear(width, OUTPUTS)
        self.topics = nn.Linear(width, TOPIC_SIZE)
        self.pick = nn.Linear(width, 1)

    def forward(self, inputs: Inputs) -> Output:
        ids, segments, _ = inputs
        marks = functional.embedding(segments, self.segments)
        vectors = self.embedded(self.words(ids) + self.places[: ids.shape[1]] + marks)
        if torch.is_autocast_enabled("cpu"):
            vectors = vectors.bfloat16()
        bias = ((ids == PADDING) * -1e4).to(vectors.dtype)[:, None, None]
        for layer in self.layers:
            vectors = layer(vectors, bias)
        return self._read(vectors.float(), inputs)

    @torch.autocast("cpu", enabled=False)  # scope is a small difference of large numbers
    def _read(self, vectors: Tensor, inputs: Inputs) -> Output:
        is_text = inputs.ids != PADDING
        in_message = is_text & (inputs.segments <= CONTINUATION)
        # For unit vectors, the mean squared distance from their centre is 1 - |centre|².
        evenly = (in_message / in_message.sum(1, keepdim=True))[:, None]
        centre = (evenly @ functional.normalize(self.topics(vectors), dim=-1))[:, 0]

        # Each token has a weight, so that one question can outweigh a page of other text.
        weights = self.weigh(vectors)[..., 0].masked_fill(~in_message, -torch.inf)
        pooled = (weights.softmax(1)[:, None] @ vectors)[:, 0]
        is_part = inputs.owners == torch.arange(int(inputs.owners[-1]) + 1)[:, None]
        shares = weights.logsumexp(1).where(is_part, -torch.inf).softmax(1)
        tokens = vectors[is_text]
        scope = shares @ (1 - centre.square().sum(-1))
        return Output(scope, self.head(shares @ pooled), self.pick(tokens)[:, 0], tokens)


def linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer
