"""Tiers, hints, rules and modes."""

import pickle
import re

import pytest

from lag_router import Config, Decision, LagRouterError, Router, Source
from lag_router._english import small_talk
from scripted import CLARIFY, DECOMPOSE, DIRECT, RETRIEVE, router_with, turns
from signals import scored

HAIKU = "Write a haiku about rain"
SOURCES = [
    Source("manual", "The boiler's pressure and the pump."),
    Source("web", "News, weather and prices.", external=True),
]


@pytest.mark.parametrize(
    ("signals", "route", "tier", "model"),
    [
        ({"depth": 0}, "direct", "simple", "cheap"),
        ({"ambiguity": 1}, "clarify", "simple", "cheap"),
        ({"depth": 1}, "retrieve", "simple", "cheap"),
        ({"depth": 1.5}, "retrieve", "standard", "capable"),
        ({"depth": 2}, "decompose", "complex", "capable"),
        ({"depth": -1}, "retrieve", "standard", "capable"),
    ],
)
def test_the_tier_comes_from_the_route_and_the_load(signals, route, tier, model):
    router = scored(**signals)
    decision = router.route("A message")
    assert (decision.route, decision.tier) == (route, tier)
    assert router.settings_for(decision).model == model
    assert Decision.model_validate(decision.to_dict()) == decision


def test_only_small_talk_is_trivial(router):
    assert router.route(DIRECT).tier == "trivial"
    assert router.route(RETRIEVE, force="direct").tier == "simple"
    assert router_with(routing={"disabled": ["direct"]}).route(DIRECT).tier == "simple"


def test_the_config_maps_a_tier_to_a_model_tools_and_context():
    router = router_with(tiers={"trivial": {"model": "tiny", "tools": False}})
    settings = router.settings_for(router.route(DIRECT))
    assert (settings.model, settings.tools, settings.context) == ("tiny", False, "minimal")
    with pytest.raises(LagRouterError, match="takes a Decision, not dict"):
        router.settings_for(router.route(DIRECT).to_dict())


@pytest.mark.parametrize("message", [RETRIEVE, DECOMPOSE, CLARIFY])
def test_with_nothing_to_search_a_message_is_direct(router, message):
    decision = router.route(message, hints={"sources": 0})
    assert (decision.route, decision.flags) == ("direct", ("nothing_to_search",))


@pytest.mark.parametrize("hints", [{"in_view": True}, {"pinned": ["The deck."]}])
def test_a_document_in_view_is_read_and_not_asked_about(hints):
    router = scored(depth=0, ambiguity=1)
    assert router.route("summarise the deck").route == "clarify"
    assert router.route("summarise the deck", hints=hints).route == "retrieve"
    assert scored(depth=0).route(HAIKU, hints=hints).route == "direct"


def test_many_sources_add_to_scope_unless_a_filter_narrows_them():
    router = scored(depth=1.5)
    wide = router.route("A message", hints={"sources": 12})
    assert (wide.route, wide.complexity.scope) == ("decompose", pytest.approx(0.1))
    for hints in ({"sources": 12, "filtered": True}, {"sources": 2}, {}):
        assert router.route("A message", hints=hints) == router.route("A message")
    assert scored(depth=0).route(HAIKU, hints={"sources": 12}).route == "direct"


async def test_a_trace_adds_a_look_up_in_every_form_of_call():
    router, hints = scored(depth=1), {"trace": True}
    decision = router.route("A message", hints=hints)
    assert (router.route("A message").route, decision.route) == ("retrieve", "decompose")
    assert decision.complexity == scored(depth=2).route("A message").complexity
    assert await router.aroute("A message", hints=hints) == decision
    assert router.route_batch(["A message"] * 2, hints=hints) == [decision, decision]


@pytest.mark.parametrize(
    ("hints", "said"),
    [
        ({"inview": True}, "no hint 'inview'. Use sources, "),
        ({"sources": -1}, "hint sources"),
        ({"sources": True}, "hint sources"),
        ({"timezone": "Mars/Olympus"}, "Europe/Lisbon"),
        ({"mode": "turbo"}, "no mode 'turbo'. Use auto, quick, think, code"),
        ({"search_in": "web"}, "'internal'"),
        ({"live": 3}, "hint live"),
        ("quick", "takes a dict"),
    ],
)
def test_a_bad_hint_is_named(router, hints, said):
    with pytest.raises(LagRouterError, match=said):
        router.route(DIRECT, hints=hints)


@pytest.mark.parametrize(
    ("message", "applies"),
    [
        ("What is the BLAST\n radius of this?", True),
        ("who uses c++?", True),
        ("See JIRA-12", True),
        ("What’s broken", True),
        ("sandblast radius", False),
        ("blast radiuses", False),
    ],
)
def test_a_rule_forces_a_route_on_whole_words_or_a_pattern(message, applies):
    rule = {"phrases": ["blast radius", "c++", "what's broken"], "patterns": r"jira-\d+"}
    decision = scored(rules={"impact": rule | {"route": "decompose"}}).route(message)
    assert (decision.route == "decompose") == applies == ("rule" in decision.flags)
    assert ("impact" in decision.reason) == applies


def test_the_first_rule_wins_but_force_and_the_application_s_limits_beat_it():
    rules = {route: {"phrases": "x", "route": route} for route in ("decompose", "clarify")}
    assert scored(rules=rules).route("x").route == "decompose"
    assert scored(rules=rules).route("x", force="direct").route == "direct"
    assert scored(rules=rules).route("x", hints={"sources": 0}).route == "clarify"
    assert scored(rules=rules, routing={"disabled": ["decompose"]}).route("x").route == "retrieve"


@pytest.mark.parametrize(
    ("add", "route"),
    [
        ({"depth": 1}, "decompose"),
        ({"depth": -5}, "direct"),
        ({"ambiguity": 1}, "clarify"),
        ({"scope": 1}, "decompose"),
    ],
)
def test_a_rule_adds_to_a_signal(add, route):
    router = scored(rules={"callers": {"phrases": "all callers", "add": add}})
    assert router.route("List all callers").route == route
    assert router.route("List one caller").route == "retrieve"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"rules": {"a": {"phrases": "x"}}}, "rules.a, give either route or add"),
        ({"rules": {"a": {"route": "direct"}}}, "rules.a, give phrases or patterns"),
        ({"rules": {"a": {"patterns": "(", "route": "direct"}}}, "rules.a.patterns.*regular"),
        ({"rules": {"a": {"patterns": "x|", "route": "direct"}}}, "empty text"),
        ({"small_talk": {"phrases": [" "]}}, "small_talk.phrases"),
        ({"modes": {"think": {"halting": {"t_max": 0}}}}, "modes.think.*halting.t_max"),
        ({"modes": {"think": {"routing": 3}}}, "modes.think.*routing"),
        ({"modes": {"think": {"cache": {"size": 1}}}}, "modes.think.cache is not a section"),
        ({"routing": {"mode": "turbo"}}, "routing.mode should be one of auto"),
        ({"tiers": {"huge": {}}}, "tiers.huge is not a setting"),
    ],
)
def test_a_bad_setting_is_named(settings, said):
    with pytest.raises(LagRouterError, match=said):
        Config(**settings)


def test_small_talk_can_be_extended():
    router = scored(ambiguity=1, small_talk={"phrases": ["moin", "ta muchly"]})
    assert {router.route(m).tier for m in ("Moin!", "ok, ta muchly", "hello")} == {"trivial"}
    assert router.route("Moin, boiler pressure?").tier != "trivial"
    assert router.route(CLARIFY, turns("moin", "Hello!")).route == "clarify"


@pytest.mark.parametrize(
    ("message", "hints"),
    [
        ("hi, delete the branch", None),
        ("hi, explain the build", None),
        ("hi " + "there " * 14, None),
        ("hi", {"search_in": "internal"}),
    ],
)
def test_small_talk_never_takes_an_action_a_long_message_or_a_narrowed_search(message, hints):
    router = scored(small_talk={"patterns": "^hi.*"})
    assert router.route("hi, lovely weather").tier == "trivial"
    assert router.route(message, hints=hints).route == "retrieve"


def test_no_stock_phrase_holds_an_action_verb():
    verbs = re.findall(r"[a-z]{3,}", small_talk._TOOL_VERBS + small_talk._WRITING_VERBS)
    assert not [verb for verb in verbs if re.search(rf"\b{verb}\b", small_talk._PHRASE.pattern)]


@pytest.mark.parametrize(
    ("message", "history", "hints", "mode"),
    [
        ("/think A message", [], None, "think"),
        (" /THINK:\nA message", [], {"mode": "code"}, "think"),
        ([{"type": "text", "text": "/think A message"}], [], None, "think"),
        ("A message", turns("/quick hi", "Hi.", "/think", "Fine."), None, "think"),
        ("A message", turns("/think", *["Fine."] * 499), None, "think"),
        ("/auto A message", turns("/think", "Fine."), None, "auto"),
        ("A message", turns("hi", "/think"), None, "auto"),
        ("/thinking of you", [], None, "auto"),
        ("Is /think a command?", [], None, "auto"),
        ("A message", [], {"mode": "code"}, "code"),
    ],
)
def test_the_latest_command_sets_the_mode(message, history, hints, mode):
    decision = scored().route(message, history, hints=hints)
    tier = {"think": "complex", "code": "standard", "auto": "simple"}[mode]
    assert (decision.mode, decision.tier) == (mode, tier)


def test_a_command_is_not_part_of_the_message(router):
    assert router.route(f"/auto {RETRIEVE}") == router.route(RETRIEVE)
    assert router.route("/think thanks!").tier == "trivial"
    assert router.route("/think").flags == ("mode_set",)
    assert router.route(CLARIFY, turns("/auto", "The mode is now auto.")).route == "clarify"


def test_quick_rises_to_auto_for_a_look_up_or_a_tool_and_for_that_turn_only():
    router = scored(depth=lambda text: float("pressure" in text))
    history = turns("/quick", "Fine.")
    for message in (RETRIEVE, "Create a task for Friday"):
        risen = router.route(message, history)
        assert (risen.mode, risen.flags.count("escalated")) == ("auto", 1)
        assert router.settings_for(risen).tools
        history += turns(message, "Done.")
    after = router.route(HAIKU, history)
    assert (after.mode, after.route, router.settings_for(after).tools) == ("quick", "direct", False)


def test_quick_rises_for_a_look_up_that_the_policy_did_not_choose():
    assert scored().route("/quick A message", force="retrieve").mode == "auto"
    assert scored(rollout={"state": "off"}).route("/quick hello").flags == ("off", "escalated")


def test_a_mode_is_an_overlay_and_users_can_add_their_own():
    modes = {"think": {"schedule": {"tau": 0.1}}, "legal": {"routing": {"disabled": ["direct"]}}}
    router = scored(modes=modes, routing={"mode": "legal", "disabled": ["clarify"]})
    router = pickle.loads(pickle.dumps(router))
    thought = router.route("/think A message")
    assert (thought.route, thought.tier) == ("decompose", "complex")
    assert (router.route(DIRECT).mode, router.route(DIRECT).route) == ("legal", "retrieve")
    assert router.route("").route == "retrieve"
    assert router.route(f"/auto {DIRECT}").route == "direct"


@pytest.mark.parametrize(
    ("where", "sources"),
    [("smart", ("manual",)), ("internal", ("manual",)), ("external", ("web",))],
)
def test_search_in_limits_the_sources(where, sources):
    assert Router(sources=SOURCES).route(RETRIEVE, hints={"search_in": where}).sources == sources
    configured = Router(Config(routing={"search_in": where}), sources=SOURCES)
    assert configured.route(RETRIEVE).sources == sources


def test_with_no_source_permitted_there_is_nothing_to_search():
    decision = Router(sources=SOURCES[:1]).route(RETRIEVE, hints={"search_in": "external"})
    assert (decision.route, decision.flags) == ("direct", ("nothing_to_search",))


def test_added_small_talk_may_have_no_words():
    router = scored(small_talk={"phrases": ["🎉"]})
    assert [router.route(text).tier == "trivial" for text in ("🎉", "🔥")] == [True, False]
