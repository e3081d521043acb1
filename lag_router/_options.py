"""The options that an assistant's turn lists, and the one that a reply picks."""

import re
import unicodedata

_SPACED_MARK = r"(?:[-*•]|\d{1,2}[.)])\s+"
_UNSPACED_MARK = r"[・①-⑨]\s*|\d{1,2}[、．）.](?=[^\x00-\x7f])"
_OPTION = re.compile(rf"\s*(?:{_SPACED_MARK}|{_UNSPACED_MARK})(\S.*)")
_LONGEST_PICK = 40
# For each position, how the ordinal starts in each language that we route.
_ORDINALS = (
    "first primer erste premi primeir prim eerste перв 一 첫 أول اول पहल",
    "second seconde segund zweite deuxi tweede втор 二 두 둘 ثاني दूसर",
    "third tercer dritte troisi terceir terz derde трет 三 세 셋 ثالث तीसर",
    "fourth cuart vierte quatri quart vierde четв 四 네 넷 رابع चौथ",
    "fifth quint fünfte cinqui vijfde пят 五 다섯 خامس पांचव",
)
_ENDING = r"(?:[aoi]|[ae]?[nrs]|er|è?re|ème|ый|ой|ая|ое|ий|ья|ёртый|ертый|[ىة]|ा|ी|े|ां)?"
# What may stand round it, as in "the second one, please".
_BEFORE = """
    the option number # el la opción número der die das nummer le numéro o a opção il l' opzione
    numero de het optie номер вариант ال الخيار رقم नंबर 第 选 選
"""
_AFTER = """
    one option please opción por favor bitte opção opzione graag вариант пожалуйста
    个 個 项 吧 番目 つ目 番 の で です お願いします 번째 번 째 거 요 이요 वाला वाली
"""


def _either(words: str) -> str:
    return "|".join(sorted(words.split(), key=len, reverse=True))


_PICK = re.compile(
    rf"(?:(?:{_either(_BEFORE)}) ?){{0,3}}"
    rf"(?:([1-9١-٩])|{'|'.join(f'({_either(each)}){_ENDING}' for each in _ORDINALS)})"
    rf"(?:\W*(?:{_either(_AFTER)})){{0,4}}\W*"
)


def option_on(line: str) -> str | None:
    found = _OPTION.match(line)
    return found[1].strip() if found else None


def options_in(reply: str) -> list[str]:
    return list(filter(None, map(option_on, reply.splitlines())))


def picked_option(message: str, reply: str) -> str | None:
    """Turn "2", "the second one" or "第二个" into the words of that option."""
    if len(message) > _LONGEST_PICK:
        return None
    pick = _PICK.fullmatch(unicodedata.normalize("NFKC", message).lower())
    if pick is None or pick.lastindex is None:
        return None
    position = int(pick[1]) - 1 if pick[1] else pick.lastindex - 2
    options = options_in(reply)
    return options[position] if position < len(options) else None
