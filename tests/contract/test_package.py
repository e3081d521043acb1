import subprocess
import sys

import pytest

import lag_router


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)


def test_the_public_names_are_these():
    assert lag_router.__all__ == [
        "ROUTES",
        "Answer",
        "Clarification",
        "Complexity",
        "Config",
        "ConfigError",
        "Decision",
        "EmbeddingVariance",
        "Event",
        "HttpEmbedder",
        "InputError",
        "LLMDepth",
        "LagRouterError",
        "MissingExtraError",
        "ModelError",
        "Passage",
        "Pipeline",
        "Route",
        "Router",
        "Scorer",
        "SentenceEmbedder",
        "Source",
        "Step",
        "TierSettings",
        "Trace",
        "heuristic_ambiguity",
        "heuristic_depth",
    ]


@pytest.mark.parametrize(
    ("mistake", "kind"),
    [
        (lambda: lag_router.Router().route(7), lag_router.InputError),
        (lambda: lag_router.Config(halting={"t_max": 0}), lag_router.ConfigError),
        (
            lambda: lag_router.Router(lag_router.Config(model={"path": "absent"})).load(),
            lag_router.ModelError,
        ),
    ],
)
def test_a_mistake_can_be_caught_by_its_kind(mistake, kind):
    with pytest.raises(kind):
        mistake()


def test_importing_and_constructing_load_no_framework_and_no_model():
    loaded = python(
        "import sys, lag_router; lag_router.Router(); print(*sys.modules)"
    ).stdout.split()
    assert "lag_router" in loaded
    assert not {"langchain_core", "llama_index", "torch", "onnxruntime", "typer"} & set(loaded)


def test_onnx_runtime_is_told_not_to_report_usage_before_it_starts():
    code = """
import os, sys, lag_router
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
sys.addaudithook(lambda event, args: event == "import" and args[0] == "onnxruntime"
                 and print(os.getenv("ORT_DISABLE_TELEMETRY")))
lag_router.Router().load()
"""
    assert python(code).stdout.split() == ["1"]


@pytest.mark.parametrize(
    ("missing", "use", "remedy"),
    [
        ("langchain_core", "import langchain_lag_router", "lag-router[langchain]"),
        ("llama_index", "import llama_index_lag_router", "lag-router[llama-index]"),
        ("langgraph", "import langchain_lag_router.graph", "pip install langgraph"),
        ("langchain", "import langchain_lag_router.agents", 'pip install "langchain>='),
        ("bm25s", "import lag_router._cli.documents", "lag-router[ask]"),
        ("httpx", "lag_router.HttpEmbedder('http://127.0.0.1', 2)", "lag-router[production]"),
        ("sentence_transformers", "lag_router.SentenceEmbedder()", "[sentence-transformers]"),
    ],
)
def test_a_missing_extra_says_what_to_install(missing, use, remedy):
    code = f"import sys, lag_router\nsys.modules[{missing!r}] = None\n{use}"
    assert remedy in python(code).stderr.splitlines()[-1]
