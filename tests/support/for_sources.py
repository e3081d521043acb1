"""Three sources, and an embedder whose vectors a reader can work out."""

import re

from langchain_core.embeddings import Embeddings
from llama_index.core.embeddings import BaseEmbedding

from lag_router import Source

HANDBOOK = Source("handbook", "Staff leave, expenses and payroll", ["How do I claim expenses?"])
MANUAL = Source("manual", "The boiler, descaling and warranty", ["When is descaling due?"])
WEB = Source("web", "News and weather", external=True)
SOURCES = [HANDBOOK, MANUAL, WEB]

ON_LEAVE = "How many days of parental leave do staff get?"
ON_BOILER = "What is the brew boiler pressure?"
ON_BOTH = "What is the expenses limit for descaling?"
OFF_TOPIC = "What is the capital of Mongolia?"

MUSEUMS = "Describe the museums of our most populous city"
MUSEUMS_PLAN = "1. Which city has the highest population?\n2. What are the museums of #1?"

_TOPICS = [
    "staff leave expenses payroll",
    "boiler descaling warranty",
    "news weather",
    "population populous sql table",
    "berlin",
    "tokyo",
    "toronto",
    "agent agents prompt adversarial",
]


class Topics:
    """One dimension for each topic, which is 1 if the text has any of its words."""

    def __init__(self):
        self.calls = []

    def __call__(self, texts):
        self.calls.append(texts)
        words = [set(re.findall(r"\w+", text.lower())) for text in texts]
        return [[float(bool(each & {*topic.split()})) for topic in _TOPICS] for each in words]

    @property
    def texts(self):
        return [text for call in self.calls for text in call]


class ChainEmbeddings(Embeddings):
    def __init__(self):
        self.topics = Topics()

    def embed_documents(self, texts):
        return self.topics(texts)

    def embed_query(self, text):
        return self.topics([text])[0]


class IndexEmbedding(BaseEmbedding):
    def _get_text_embedding(self, text):
        return Topics()([text])[0]

    _get_query_embedding = _get_text_embedding

    async def _aget_query_embedding(self, query):
        return self._get_text_embedding(query)
