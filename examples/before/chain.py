"""A conversational chain with its own citation prompt and string output."""

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough

DIALOGUE = [("placeholder", "{chat_history}"), ("human", "{question}")]
CONDENSE = ChatPromptTemplate([("system", "Rewrite the last message to stand alone."), *DIALOGUE])
CITE = ChatPromptTemplate([("system", "Answer, citing sources as (S1).\n{sources}"), *DIALOGUE])


def numbered(documents):
    return "\n".join(f"(S{n}) {document.page_content}" for n, document in enumerate(documents, 1))


def build(llm, retriever):
    search = CONDENSE | llm | StrOutputParser() | retriever
    return RunnablePassthrough.assign(sources=search | numbered) | CITE | llm | StrOutputParser()
