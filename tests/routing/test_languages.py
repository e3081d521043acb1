"""Thirteen languages are routed, any other is searched for, and we answer in the person's."""

import pytest

from lag_router import Pipeline
from lag_router._manifest import shipped_manifest
from lag_router._options import picked_option
from lag_router._reasoning.sayings import SAYINGS
from scripted import turns

# Thanks, and a look-up.
MESSAGES = {
    "es": ("Muchas gracias por la ayuda", "¿Cuántos días de vacaciones tengo al año?"),
    "de": ("Danke für die Hilfe", "Wie setze ich mein VPN-Passwort zurück?"),
    "fr": ("Merci pour votre aide", "Quel est le délai de remboursement ?"),
    "pt": ("Muito obrigado pela ajuda", "Qual é o prazo para devolução de um produto?"),
    "it": ("Grazie mille per l'aiuto", "Quali sono gli orari di apertura del negozio?"),
    "nl": ("Heel erg bedankt voor de hulp", "Hoeveel vakantiedagen heb ik per jaar?"),
    "ru": ("Большое спасибо за помощь", "Какой срок возврата товара?"),
    "zh": ("非常感谢你的帮助", "退货期限是多少天？"),
    "ja": ("どうもありがとうございました", "返品の期限は何日ですか？"),
    "ko": ("도와주셔서 감사합니다", "반품 기간은 며칠인가요?"),
    "ar": ("شكرا جزيلا على المساعدة", "ما هي مدة استرجاع المنتج؟"),
    "hi": ("मदद के लिए बहुत धन्यवाद", "सामान वापस करने की समय सीमा क्या है?"),
}
UNKNOWN = [
    "Ile dni urlopu przysługuje mi w roku?",
    "Yardımınız için çok teşekkür ederim",
    "Kuinka monta lomapäivää minulla on vuodessa?",
    "Hur många semesterdagar har jag kvar i år?",
    "Скільки днів відпустки я маю цього року?",
    "Tôi có bao nhiêu ngày nghỉ phép?",
    "Πόσες μέρες άδεια έχω;",
    "ขอบคุณมากครับ",
    "Vertaa Basic vs Pro ja kerro kumpi niistä on halvempi, both please",
]


@pytest.mark.parametrize("language", MESSAGES)
def test_thanks_is_answered_and_a_question_is_searched_for(router, language):
    decisions = router.route_batch(MESSAGES[language])
    assert [(each.route, each.flags) for each in decisions] == [("direct", ()), ("retrieve", ())]


@pytest.mark.parametrize("text", UNKNOWN)
def test_a_language_that_the_model_does_not_know_is_searched_for_and_flagged(router, text):
    decision = router.route(text)
    assert (decision.route, decision.flags) == ("retrieve", ("unknown_language",))
    assert decision.confidence is None


def test_a_german_email_that_asks_something_is_searched_for(router):
    email = (
        "Sehr geehrte Damen und Herren,\n\nich habe letzte Woche bei Ihnen eine Kaffeemaschine "
        "bestellt. Wie lange gilt die Garantie?\n\nMit freundlichen Grüßen\nJonas Weber"
    )
    assert router.route(email).route == "retrieve"


@pytest.mark.parametrize(
    ("history", "text", "needed"),
    [
        (("Was deckt der Gold-Tarif ab?", "Zahnarzt und Brille."), "Und was kostet er?", "Gold"),
        (("ゴールドプランの内容は？", "歯科と眼科です。"), "料金はいくら？", "ゴールド"),
        (("黄金套餐包含什么？", "牙科和眼科。"), "它多少钱？", "套餐"),
        (("What does the Gold plan cover?", "Dental care."), "¿Y cuánto cuesta?", "Gold plan"),
    ],
)
def test_a_follow_up_borrows_its_subject_in_any_language(router, history, text, needed):
    decision = router.route(text, turns(*history))
    assert (decision.route, needed in decision.query) == ("retrieve", True)


@pytest.mark.parametrize("language", MESSAGES)
def test_what_we_say_ourselves_is_in_the_persons_language(language):
    pipeline = Pipeline(llm=lambda _: "", retriever=lambda _: [])
    question, sayings = MESSAGES[language][1], SAYINGS[language]
    assert pipeline.ask(question).text == sayings.nothing_found
    assert pipeline.ask(question, force="clarify").text == sayings.say_more


def test_every_language_of_the_model_has_its_sayings():
    assert set(shipped_manifest().languages) == SAYINGS.keys() == {"en", *MESSAGES}


def test_an_llm_is_told_the_language_of_its_question_back_and_may_use_its_marks():
    prompts = []
    pipeline = Pipeline(
        llm=lambda prompt: prompts.append(prompt) or "すみません。どの商品のことですか？",
        retriever=lambda _: [],
    )
    assert pipeline.ask(MESSAGES["ja"][1], force="clarify").text == "どの商品のことですか？"
    assert "Japanese" in prompts[0][0]["content"]


@pytest.mark.parametrize(
    "reply",
    [
        "2",
        "２",
        "٢",
        "the second one",
        "la segunda",
        "das zweite, bitte",
        "второй",
        "第二个",
        "2番目で",
    ],
)
@pytest.mark.parametrize(
    "options", ["- 東京\n- 大阪", "1.東京\n2.大阪", "①東京\n②大阪", "・東京\n・大阪"]
)
def test_an_option_is_picked_in_any_script(reply, options):
    assert picked_option(reply, f"どちらですか？\n{options}") == "大阪"


@pytest.mark.parametrize("reply", ["3", "second floor", "2 tickets", "prime", "一下"])
def test_other_replies_pick_no_option(reply):
    assert picked_option(reply, "Which?\n- Leeds\n- York") is None
