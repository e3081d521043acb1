"""BM25 in any script."""

import pytest

from lag_router import Router, Source
from lag_router._sources.keywords import Keywords


@pytest.mark.parametrize(
    ("other", "wanted", "question"),
    [
        ("员工休假和报销制度", "锅炉的保修与除垢说明", "锅炉多久除垢一次"),
        ("狗的饮食", "猫的饮食", "猫"),
        ("有給休暇と経費の規則", "ボイラーの保証と清掃", "ボイラーはいつ掃除しますか"),
        ("직원 휴가와 급여", "보일러의 보증과 청소", "보증은 얼마나 되나요"),
        ("차를 빌립니다", "책을 빌립니다", "책이 있나요"),
        ("कल का मौसम", "काली किताब", "काली"),
        ("นโยบายวันลาพนักงาน", "การรับประกันหม้อต้ม", "ประกันนานเท่าไร"),
        ("请假制度", "如何配置SSO登录", "ＳＳＯ"),
        ("Правила для отпуска", "Гарантия на котёл", "ГАРАНТИЯ"),
        ("Staff leave", "Descaling the boilers", "When is a boiler descaled?"),
    ],
)
def test_a_question_finds_its_source_in_any_script(other, wanted, question):
    router = Router(sources=[Source("a", other), Source("b", wanted)])
    assert router.route(question, force="retrieve").sources == ("b",)


def test_english_stop_words_and_stems_judge_english_only():
    index = Keywords(["Le prix de l'or et des métaux", "Die Regeln für das Rind", "This or that"])
    assert list(index.scores("or") > 0) == [True, False, False]
    assert not index.scores("rinds").any()


@pytest.mark.parametrize("texts", [[], [""], ["the"]])
def test_texts_without_words_match_nothing(texts):
    index = Keywords(texts)
    assert not index.has_words
    assert not any(index.scores(question).any() for question in ("the boiler", ""))
