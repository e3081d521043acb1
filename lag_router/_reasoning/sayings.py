"""What we say to the person ourselves, in each language that we route."""

from typing import NamedTuple


class Sayings(NamedTuple):
    language: str  # in English, for a prompt
    say_more: str
    which: str
    nothing_found: str


SAYINGS = {
    "en": Sayings(
        "English",
        "Could you say a little more about what you need?",
        "Which one do you mean?",
        "I found nothing about that in the documents.",
    ),
    "es": Sayings(
        "Spanish",
        "¿Puede contarme un poco más sobre lo que necesita?",
        "¿A cuál se refiere?",
        "No he encontrado nada sobre eso en los documentos.",
    ),
    "de": Sayings(
        "German",
        "Können Sie etwas genauer sagen, was Sie brauchen?",
        "Was davon meinen Sie?",
        "Dazu habe ich in den Dokumenten nichts gefunden.",
    ),
    "fr": Sayings(
        "French",
        "Pouvez-vous préciser ce dont vous avez besoin ?",
        "De quoi parlez-vous exactement ?",
        "Je n'ai rien trouvé à ce sujet dans les documents.",
    ),
    "pt": Sayings(
        "Portuguese",
        "Pode explicar um pouco melhor o que precisa?",
        "A qual se refere?",
        "Não encontrei nada sobre isso nos documentos.",
    ),
    "it": Sayings(
        "Italian",
        "Può dirmi qualcosa in più su ciò che le serve?",
        "Quale intende?",
        "Non ho trovato nulla al riguardo nei documenti.",
    ),
    "nl": Sayings(
        "Dutch",
        "Kunt u iets meer vertellen over wat u nodig hebt?",
        "Welke bedoelt u?",
        "Ik heb daar niets over gevonden in de documenten.",
    ),
    "ru": Sayings(
        "Russian",
        "Не могли бы вы уточнить, что именно вам нужно?",
        "Что именно вы имеете в виду?",
        "В документах ничего об этом не нашлось.",
    ),
    "zh": Sayings(
        "Chinese",
        "能再具体说说您需要什么吗？",
        "您指的是哪一个？",
        "我在文档中没有找到相关内容。",
    ),
    "ja": Sayings(
        "Japanese",
        "ご用件をもう少し詳しく教えていただけますか？",
        "どれのことでしょうか？",
        "その件については、資料の中に見つかりませんでした。",
    ),
    "ko": Sayings(
        "Korean",
        "무엇이 필요하신지 조금 더 자세히 말씀해 주시겠어요?",
        "어느 것을 말씀하시는 건가요?",
        "문서에서 관련 내용을 찾지 못했습니다.",
    ),
    "ar": Sayings(
        "Arabic",
        "هل يمكنك توضيح ما تحتاج إليه أكثر؟",
        "أيها تقصد؟",
        "لم أجد شيئًا عن ذلك في المستندات.",
    ),
    "hi": Sayings(
        "Hindi",
        "क्या आप थोड़ा और बता सकते हैं कि आपको क्या चाहिए?",
        "आपका मतलब इनमें से किससे है?",
        "मुझे दस्तावेज़ों में इस बारे में कुछ नहीं मिला।",
    ),
}
ENGLISH = SAYINGS["en"]


def sayings_in(language: str | None) -> Sayings:
    return SAYINGS.get(language or "en", ENGLISH)
