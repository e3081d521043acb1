"""A RouterQueryEngine over a SQLite table and three city indexes, none of them named."""

from llama_index.core import Document, SQLDatabase, VectorStoreIndex
from llama_index.core.query_engine import NLSQLTableQueryEngine, RouterQueryEngine
from llama_index.core.selectors import LLMSingleSelector
from llama_index.core.tools import QueryEngineTool
from sqlalchemy import StaticPool, create_engine, text

CITIES = {
    "Toronto": (2_800_000, "Canada", "Toronto's Royal Ontario Museum opened in 1914."),
    "Tokyo": (14_000_000, "Japan", "Tokyo's National Museum stands in Ueno Park."),
    "Berlin": (3_700_000, "Germany", "Berlin's Museum Island holds five museums."),
}
TABLE = "Runs SQL on the table city_stats, which has the population and the country of each city"


def city_stats():
    # One connection for all threads, since each would otherwise get an empty database.
    shared = {"poolclass": StaticPool, "connect_args": {"check_same_thread": False}}
    database = create_engine("sqlite://", **shared)
    rows = [{"city": city, "people": row[0], "country": row[1]} for city, row in CITIES.items()]
    with database.begin() as sql:
        sql.execute(text("CREATE TABLE city_stats (city TEXT, population INT, country TEXT)"))
        sql.execute(text("INSERT INTO city_stats VALUES (:city, :people, :country)"), rows)
    return SQLDatabase(database)


def city_tools(llm, embed_model):
    engines = {TABLE: NLSQLTableQueryEngine(city_stats(), llm=llm, embed_model=embed_model)}
    for city, (_, _, article) in CITIES.items():
        index = VectorStoreIndex.from_documents([Document(text=article)], embed_model=embed_model)
        engines[f"Answers questions about {city}"] = index.as_query_engine(llm=llm)
    return [QueryEngineTool.from_defaults(e, description=about) for about, e in engines.items()]


def build(llm, embed_model):
    selector = LLMSingleSelector.from_defaults(llm=llm)
    return RouterQueryEngine(selector, city_tools(llm, embed_model), llm=llm)
