"""Routes of an application's own, and clear-cut messages for them."""

from zlib import crc32

import numpy as np

from lag_router import Route

HANDOFF = Route(
    "handoff",
    "Wants to speak to a person",
    [
        "get me a human",
        "I want to talk to an agent",
        "can I speak to someone?",
        "transfer me to your staff",
        "real person please",
    ],
)
CANCEL = Route(
    "cancel",
    "Wants to end their subscription",
    [
        "cancel my plan",
        "I want to close my account",
        "please end my subscription",
        "stop billing me",
        "I'd like to cancel",
    ],
)
INVOICES = Route(
    "invoices",
    "Questions about invoices",
    [
        "Where is my invoice?",
        "How do I download an invoice?",
        "Can invoices show a VAT number?",
        "When are invoices sent?",
        "invoice format",
    ],
)
OWN = [HANDOFF, CANCEL, INVOICES]

FOR_A_PERSON = "Please let me speak to a human agent"
TO_CANCEL = "Please cancel my subscription today"
ON_INVOICES = "Are invoices sent as a PDF?"
ABOUT_CANCELLING = "What is your cancellation policy?"
OWN_MESSAGES = {FOR_A_PERSON: "handoff", TO_CANCEL: "cancel", ON_INVOICES: "invoices"}


class Letters:
    """An embedder over runs of letters. `offset` crowds its vectors, as some models' are."""

    def __init__(self, offset=0.0):
        self.offset, self.calls = offset, []

    def __call__(self, texts):
        self.calls.append(texts)
        vectors = np.zeros((len(texts), 1024))
        for vector, text in zip(vectors, texts, strict=True):
            for at in range(len(text)):
                vector[crc32(text[at : at + 4].lower().encode()) % len(vector)] += 1
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.column_stack([vectors, np.full(len(texts), self.offset)])

    @property
    def texts(self):
        return [text for call in self.calls for text in call]
