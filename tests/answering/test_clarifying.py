import pytest

from lag_router import Pipeline
from scripted import CLARIFY, DECOMPOSE, FINAL, RETRIEVE, Script, Search, router_with, turns

MERCURYS = [
    "Mercury is the smallest planet, and lies closest to the Sun.",
    "Freddie Mercury sang with Queen and was born in 1946.",
    "Project Mercury began in 1958.",
]
NILES = ["The White Nile flows from Lake Victoria.", "The Blue Nile rises at Lake Tana."]
FAMOUS = "Who is the most famous Mercury?"


def looking(llm, search, **settings):
    return Pipeline(llm, search, router=router_with(reasoning={"second_look": True}, **settings))


def test_a_blank_message_is_asked_about_with_no_call_at_all():
    llm, search = Script(), Search()
    answer = Pipeline(llm, search).ask("  ")
    assert (answer.text, llm.calls, search.questions) == ("What would you like to know?", [], [])


@pytest.mark.parametrize("llm", [None, Script(clarify=OSError()), Script(clarify="It costs five.")])
def test_without_a_usable_llm_the_question_is_plain(llm):
    search = Search()
    assert Pipeline(llm, search).ask(CLARIFY).text == 'What do you mean by "it"?'
    assert search.questions == []


def test_one_short_question_is_taken_with_its_options():
    llm = Script(
        clarify="Happy to help! Which one is it? Tell me more?\n- the singer\n* the planet"
    )
    answer = Pipeline(llm, Search(lambda _: MERCURYS)).ask(FAMOUS)
    assert answer.text == "Which one is it?\n1. the singer\n2. the planet"
    assert MERCURYS[1] in llm.last_prompt


@pytest.mark.parametrize("llm", [None, Script(clarify="What about Mercury?")])
def test_the_corpus_offers_options_where_the_llm_does_not(llm):
    asked = Pipeline(llm, Search(lambda _: MERCURYS)).ask(FAMOUS).clarification
    assert asked.options == ("Mercury, the smallest planet", "Freddie Mercury", "Project Mercury")


@pytest.mark.parametrize("reply", ["Blue Nile", "2", "the second one"])
def test_rival_readings_are_asked_about_once_and_the_reply_is_answered(reply):
    question, search = "What is the primary source of the Nile?", Search(lambda _: NILES)
    pipeline = looking(Script(look="Lake Victoria"), search)
    asked = pipeline.ask(question)
    assert asked.text == "Which one do you mean?\n1. White Nile\n2. Blue Nile"
    assert (asked.decision.route, asked.flags) == ("clarify", ("second_look",))

    answer = pipeline.ask(reply, turns(question, asked.text), force="retrieve")
    assert (answer.text, search.questions[-1]) == (FINAL, f"{question}\nBlue Nile")


def test_rivals_that_an_llm_claims_must_be_in_the_passages():
    passages = Search(
        lambda _: ["The brew boiler runs at 9 bar.", "The steam boiler runs at 1 bar."]
    )
    for listed, options in [("brew boiler\n- steam boiler", 2), ("gas boiler\n- oil boiler", 0)]:
        pipeline = looking(Script(look=f"WHICH\n- {listed}"), passages)
        asked = pipeline.ask("What is the boiler pressure?", force="retrieve").clarification
        assert len(asked.options if asked else ()) == options


@pytest.mark.parametrize(
    ("question", "found"),
    [
        ("Where does the Blue Nile rise?", "Lake Tana"),
        ("Where does the white Nile rise?", "A lake"),
    ],
)
def test_a_question_that_says_which_is_not_asked_about(question, found):
    answer = looking(Script(look=found), Search(lambda _: NILES)).ask(question, force="retrieve")
    assert answer.clarification is None


def test_a_look_up_that_does_not_answer_is_escalated_once():
    llm, search = Script(look="UNKNOWN"), Search()
    answer = looking(llm, search).ask(DECOMPOSE, force="retrieve")
    assert (answer.decision.route, len(answer.steps)) == ("decompose", 2)
    assert llm.purposes == ["look", "plan", "read", "read", "answer"]
    assert search.questions.count(DECOMPOSE) == 1


def test_the_second_look_respects_switched_off_routes_and_survives_a_fault():
    off = looking(Script(look="UNKNOWN"), Search(), routing={"disabled": ["decompose"]})
    assert off.ask(RETRIEVE).decision.route == "retrieve"
    assert looking(Script(look=OSError()), Search()).ask(RETRIEVE).flags == ("second_look_failed",)
