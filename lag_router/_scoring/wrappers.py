"""Separates the person's words from what an application or a mail program puts round them.

Only routing and searching see the result. The LLM is always given the whole message.
"""

import re
from collections.abc import Iterable

from lag_router._types import Exchange

_TURNS_READ = 6
_MOST_LAYERS = 24
_EDGE = 1500  # the characters at either end in which a stamp or a signature is looked for


def _any(words: str) -> str:
    return f"(?:{'|'.join(words.split())})".replace("_", r"[\ _-]?")


# Programmers name these in English, whatever the person speaks.
_CONTEXT = _any("""
    system reminder context metadata meta environment env instructions? memory memories session
    profile preferences info state status details rules persona history current hook ide
    retrieved relevant knowledge account customer user channel sender date time timestamp
""")
_PERSON = _any("""
    user_(?:query|message|input|question|request|prompt|says|asks) customer_message
    query question message user human
""")
_MATERIAL = _any(r"""
    text document doc article e_mail code data input draft transcript log source
    script style title div span pre button label li td h\d [abip]
""")
_FIELD = _any("""
    from to cc sent date time timestamp time_zone locale lang(?:uage)? channel sender platform
    (?:current|local|today's)_(?:date_and_time|date|time|page|user) user_(?:id|name|role|plan)
    session(?:_id)? (?:ticket|conversation|message)_id page(?:_url)? device system(?:_note)?
""")
_SIGN_OFF = _any("""
    (?:(?:best|kind|warm|with|many)_)*(?:regards|wishes|thanks) best cheers thank_you sincerely
    thanks_(?:in_advance|and_regards|again) all_the_best yours(?:_\\w+)? br
    (?:\\w+_){0,2}gr(?:ü|ue)(?:ß|ss)en? gruß mfg (?:bien_)?cordialement bien_à_vous
    (?:un_)?saludos?(?:_cordiales)? atentamente atenciosamente abraços cumprimentos
    (?:cordiali_|distinti_)?saluti (?:met_vriendelijke_)?groet(?:en|jes)? с_уважением
    此致 敬礼 よろしくお願い(?:いた)?します 감사합니다 مع_(?:خالص_)?(?:التحية|الشكر) تحياتي सादर
""")
_CLOCK = r"\d{1,2}:\d\d(?::\d\d)?"
_DAY = r"(?:\d{4}-\d\d-\d\d|\d{1,2}[./]\d{1,2}[./]\d{2,4}|\w+\ \d{1,2},\ \d{4}|\d+\ \w+\ \d{4})"
_MENTION = r"""
    <[@!\#][^<>\s]{1,60}> | <at>[^<>]{1,60}</at>
  | @[\w.-]{2,40}(?![\w.(/-])(?-i:\ (?:Bot|Assistant)\b)?
"""
_NOTE = rf"""
    \[[^\[\]]{{0,300}}?(?:{_CLOCK}|{_DAY}|\b(?:{_CONTEXT}|{_FIELD})\b[^\[\]]{{0,20}}[:=])[^\[\]]*\]
  | \((?:sent\ )?(?:{_DAY}|{_CLOCK})[^()]{{0,40}}\)
  | \((?:context|metadata|system)[\w\ ]{{0,20}}:[^()]*\)
"""


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.VERBOSE | re.IGNORECASE)


_OPENING = _pattern(rf"""
    (?: (?: {_NOTE}
          | (?:\w{{3,9}},?\ )?{_DAY}(?:T|,?\ (?:at\ )?){_CLOCK}
            (?:\.\d+)?(?:Z|[+-]\d\d:?\d\d|\ ?[ap]m\b)?(?-i:\ (?:UTC|GMT|[A-Z]{{1,3}}T)\b)?
        ) (?-i:\ (?:[A-Z][\w.'-]*\ ?){{1,3}}:(?=\s))?
      | {_MENTION} | \[[^\[\]\n]{{0,60}}\#[\w-]+[^\[\]\n]{{0,60}}\] | <!--[^<>]*-->
      | {_FIELD}\ ?[:=][^\n?]*\n | (?:{_PERSON}|subject):(?=\s)
      | (?:\w+\ ){{0,3}}{_CONTEXT}\b[^\n]{{0,40}}:\s*```json\s[^`]*```
      | ---\n(?:[\w\ -]+:[^\n]*\n)+---\n
    ) [\s,:|–-]*
""")
_CLOSING = _pattern(rf"""
    \s(?: {_NOTE} | {_MENTION} | <!--[^<>]*-->
        | (?<=\n) (?:sent\ (?:from|via)|get\ outlook|envoyé\ de|enviado\ d|inviato\ da)
          [\w\ .]{{1,40}}
        | sent\ from\ my\ (?:iphone|ipad|android|phone)
        | (?<=\n) {_FIELD}\ ?[:=][^\n?]*
        | (?<=\n) (?:--|__+|—)\ ?\n[^?？]*
        | (?<=\n) (?:on|am|le|el)\ [^\n]{{5,150}}
          (?:wrote|schrieb[^\n]*|écrit\ ?|escribió):\s*>(?s:.*)
        | (?<=\n) (?:confidentiality\ notice|disclaimer:
                    | this\ (?:e-?mail|message)\ [^\n]*confidential) [^?]*
        | (?<=\n) {_SIGN_OFF}[,!.]?(?:\ *\n+|(?<=,)\ )(?-i:[^\Wa-z])\S*(?:\ \S+){{0,3}}
          (?:[,|\n](?:(?!\bP\.?S\b)[^?？])*)?
        | (?<=\n\n) (?-i:[A-Z][\w.'-]+(?:\ [A-Z][\w.'-]+){{1,2}})(?:\n|\ \|)
          (?=[^?？]*(?:@|www\.|\+\d|\|))[^?？]{{0,200}}
    ) \Z
""")
# A heading, some context, and then a label for what the person said.
_HEADED = _pattern(rf"[\#\[\ *=-]*(?:\w+\ )?{_CONTEXT}\b[\w\ ]{{0,30}}[:\]\n*=-]")
_LABEL = _pattern(rf"""
    \n(?: [\#*\ ]*{_PERSON}\**(?::\**\s|\n) | [\[=\ -]*end\ (?:of\ )?(?:\w+\ )?{_CONTEXT}[\]=\ -]*\n
        | -{{3,}}\n )
""")
_TAG = re.compile(r"<([A-Za-z][\w.:-]{0,60})(?:\s[^<>]{0,500})?>|\[([A-Za-z][\w -]{0,40})\]")
_END_TAG = re.compile(r"</([A-Za-z][\w.:-]{0,60})>\Z|\[/([A-Za-z][\w -]{0,40})\]\Z")
_NAMES_CONTEXT = _pattern(rf"(?<![a-z]){_CONTEXT}(?![a-z])")
_NAMES_PERSON, _NAMES_MATERIAL = _pattern(_PERSON), _pattern(_MATERIAL)
_SPEAKS_OF_MARKUP = _pattern(r"\b(?:xml|html|xslt?|svg|markup|tags?|elements?|snippet|pom)\b")
_MAY_BE_WRAPPED = re.compile(r"[\n<\[(@:]|ent from my ")


def exchange_of(words: str, history: Iterable[tuple[str, str]]) -> Exchange:
    """What a model reads: the message, and what the two speakers last said."""
    spoken = [(role, text) for role, text in history if text and role in ("user", "assistant")]
    latest = spoken[-_TURNS_READ:]
    return Exchange(words, tuple((r, own_words(t) if r == "user" else t) for r, t in latest))


def own_words(text: str) -> str:
    """Peel the text from both ends. A message that is nothing but a wrapper is left as it is."""
    for _ in range(_MOST_LAYERS):
        if not _MAY_BE_WRAPPED.search(text):
            break
        peeled = (peel(text) for peel in (_block, _opening, _context_above, _closing))
        if not (inner := next((each for each in map(str.strip, peeled) if each), "")):
            break
        text = inner
    return text


def _opening(text: str) -> str:
    found = _OPENING.match(text, 0, _EDGE)
    return text[found.end() :] if found else ""


def _closing(text: str) -> str:
    found = _CLOSING.search(text, max(len(text) - _EDGE, 0))
    return text[: found.start()] if found else ""


def _context_above(text: str) -> str:
    labels = list(_LABEL.finditer(text)) if _HEADED.match(text) else []
    return text[labels[-1].end() :] if labels else ""


def _block(text: str) -> str:
    """What is left without a tagged block at either end, or what a tag gives as the message."""
    for name, inside, rest in filter(None, (_first_block(text), _last_block(text))):
        if _NAMES_PERSON.fullmatch(name) and not _is_prose(rest) and "</" not in inside:
            return inside
        if rest.strip() and _is_added(name, inside, rest):
            return rest
    return ""


def _first_block(text: str) -> tuple[str, str, str] | None:
    if (tag := _TAG.match(text)) is None:
        return None
    inside, closed, rest = text[tag.end() :].partition(f"</{tag[1]}>" if tag[1] else f"[/{tag[2]}]")
    return (tag[1] or tag[2], inside, rest) if closed else None


def _last_block(text: str) -> tuple[str, str, str] | None:
    if (end := _END_TAG.search(text, max(len(text) - 70, 0))) is None:
        return None
    start = text.rfind(f"<{end[1]}" if end[1] else f"[{end[2]}]")
    tag = _TAG.match(text, start) if start >= 0 else None
    return tag and (end[1] or end[2], text[tag.end() : end.start()], text[:start])


def _is_prose(text: str) -> bool:
    return bool(text.strip()) and not _TAG.match(text.lstrip())


def _is_added(name: str, inside: str, rest: str) -> bool:
    """A file that the person pasted is theirs: they introduce it, or its tags nest."""
    is_compound = bool(re.search("[_ -]", name))
    if _NAMES_CONTEXT.search(name) and (is_compound or not _SPEAKS_OF_MARKUP.search(rest)):
        return "<?xml" not in rest and not (rest.rstrip().endswith(":") and "</" in inside)
    is_introduced = rest.rstrip().endswith((":", "：", "?>")) or _SPEAKS_OF_MARKUP.search(rest)
    is_a_file = "</" in inside and not is_compound
    return not (is_introduced or is_a_file or _NAMES_MATERIAL.fullmatch(name))
