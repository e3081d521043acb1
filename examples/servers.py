"""Each framework's own client for an OpenAI-protocol server."""

import os

from langchain_openai import ChatOpenAI
from llama_index.llms.openai_like import OpenAILike


def chat_models(url: str, model: str) -> tuple[ChatOpenAI, OpenAILike]:
    key = os.getenv("OPENAI_API_KEY") or "none"  # a local server wants none, but the clients do
    shared = {"model": model, "api_key": key, "temperature": 0, "max_tokens": 300, "timeout": 600}
    return ChatOpenAI(base_url=url, **shared), OpenAILike(
        api_base=url, is_chat_model=True, **shared
    )
