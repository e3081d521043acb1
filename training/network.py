"""The first layers of a sentence encoder, with heads for depth, ambiguity and language."""

import json

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from transformers import BertModel

from training.data import Example

BASE = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS = 3

# The head's outputs. Output k of the first four is P(n > k | n > k - 1), for n look-ups, so their
# running product, P(n > k), can only fall.
DEPTH_STEPS, AMBIGUITY, FOREIGN = 4, 4, 5
OUTPUTS = 6


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = BertModel.from_pretrained(
            BASE, num_hidden_layers=LAYERS, add_pooling_layer=False
        )
        # Frozen, so that words which training never saw stay comparable with those it did.
        self.encoder.embeddings.word_embeddings.requires_grad_(False)
        self.head = nn.Linear(self.encoder.config.hidden_size, OUTPUTS)

    def forward(self, rows: list[list[int]]) -> Tensor:
        ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
        mask = ids != 0
        vectors = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        logits: Tensor = self.head((vectors * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))
        return logits


def targets(example: Example) -> list[float]:
    """What each output should be, or NaN where the example doesn't say."""
    wanted = [torch.nan] * OUTPUTS
    if example.look_ups is not None:
        known = min(example.look_ups + (not example.at_least), DEPTH_STEPS)
        wanted[:known] = [float(example.look_ups > step) for step in range(known)]
    if example.ambiguous is not None:
        wanted[AMBIGUITY] = float(example.ambiguous)
    wanted[FOREIGN] = float(example.foreign)
    return wanted


def tokenizer_definition() -> str:
    """The base model's tokenizer, with no padding, and with "[SEP]" in a message as plain text."""
    with open(hf_hub_download(BASE, "tokenizer.json"), encoding="utf-8") as file:
        definition = json.load(file)
    definition.update(padding=None, truncation=None, post_processor=None, added_tokens=[])
    return json.dumps(definition, separators=(",", ":"))
