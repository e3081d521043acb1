"""Messages that are wholly small talk, and the manners in an assistant's turn."""

import re
from collections.abc import Sequence

# Longer messages go to the model, which also bounds the work that these patterns can do.
MAX_CHARACTERS = 80

_YES = r"""
    y(?:es+|eah?|ep|up)? | sure(?:\ thing)? | absolutely | definitely | of\ course | certainly
  | go\ (?:ahead|on|for\ it) | please(?:\ do)? | do\ (?:it|that|so) | correct
  | (?:that|it)(?:\ would|d)\ (?:be\ (?:great|good|helpful|nice|useful)|help) | id\ like\ that
"""
_ASSENT = r"""
    ok(?:ay)? | kk? | al(?:l\ )?right | fine | cool | great | perfect | good | nice | awesome
  | brilliant | excellent | lovely | sounds\ (?:good|great) | 👍
"""
_THANKS = r"""
    (?:many\ )?thanks?(?:\ you|\ u)?(?:\ (?:so|very)\ much|\ a\ (?:lot|bunch|million))?
    (?:\ for\ (?:(?:all\ )?(?:the|your)\ (?:help|time|answer|info)|that|helping|everything))?
  | thx | ty | cheers | (?:much\ )?appreciated | (?:i\ )?appreciate\ it | 🙏
"""
_CLOSING = r"""
    no(?:pe)? | nah | never\ ?mind | not\ (?:now|really) | no\ (?:problem|worries) | sorry
  | (?:good\ ?)?bye | see\ (?:you|ya)(?:\ (?:later|soon|tomorrow))? | take\ care | good\ ?night
  | have\ a\ (?:good|nice|great)\ (?:day|one|evening|weekend) | thats\ (?:all|it)(?:\ for\ now)?
  | got\ it | i\ see | understood | noted | (?:that\ )?makes\ sense | that\ help(?:s|ed)
  | well\ done | good\ job | lol | (?:ha){2,} | wow | oh | ah | hm+
"""
_GREETING = r"""
    (?:hi+|hel+o+|hey+|hiya|howdy|greetings|yo)(?:\ (?:there|all|everyone|team|bot|again))?
  | (?:good\ )?(?:morning|afternoon|evening) | nice\ to\ meet\ you | whats\ up | 👋
  | how\ are\ (?:you|u|things)(?:\ doing)?(?:\ today)? | hows\ it\ going
  | (?:im|i\ am)\ (?:doing\ )?(?:fine|good|well|great) | and\ you
"""
_ABOUT_THE_ASSISTANT = r"""
    (?:who|what)\ are\ you | what(?:s|\ is)\ your\ name | who\ (?:made|built|created|trained)\ you
  | (?:what|which)\ (?:ai\ |language\ )?(?:model|llm|ai|version)\ are\ you(?:\ (?:using|based\ on))?
  | are\ you\ (?:an?\ )?(?:bot|robot|ai|human|real(?:\ person)?|there)
  | what\ can\ you\ (?:do|help(?:\ me)?\ with) | how\ (?:can\ you\ help(?:\ me)?|do\ you\ work)
  | what\ (?:time|day)\ is\ it(?:\ (?:now|today))?
  | what(?:s|\ is)\ (?:the\ (?:time|date)|todays\ date)(?:\ (?:now|today))?
"""
# What an assistant says that gives a later "it" nothing to refer to.
_PLEASANTRY = re.compile(
    r"""\b(?:
        (?:how|what)\ (?:else\ )?(?:can|may)\ i | what\ (?:would|do)\ you\ (?:like|need|want)
      | (?:here|happy|glad|ready)\ to\ (?:help|assist) | anything\ else | ask\ me | my\ name\ is
      | (?:youre|you\ are)\ welcome | ^welcome | my\ pleasure | whats\ on\ your\ mind
      | (?:other|more|further|any)\ questions | does\ (?:that|this)\ (?:help|make\ sense|answer)
      | is\ there\ (?:some|any)thing | (?:can|may)\ i\ (?:help|assist) | hope\ (?:that|this)\ helps
      | ^(?:im|i\ am)\ (?:\w+\ ){0,4}(?:assistant|bot|model|ai)
    )\b""",
    re.VERBOSE,
)
_LOOKS_UP = re.compile(r"\b(?:look|search|check|find|pull|fetch|compare)\b")
_OFFER = re.compile(
    r"\b(?:i can|i could|shall i|should i|let me know if"
    r"|(?:if you(?:d| would)?|would you) (?:like|want))\b"
)
# Verbs that ask for something to be done outside the conversation, and then within it.
_TOOL_VERBS = r"""
    add | approve | archive | assign | book | buy | call | cancel | check | close | commit | create
  | delete | deploy | download | e\ ?mail | execute | export | fetch | find | forward | install
  | invite | look\ up | merge | move | open | order | pay | post | push | remind | remove | rename
  | reset | restart | run | save | schedule | search | send | set | share | start | stop | submit
  | turn\ o(?:n|ff) | update | upload
"""
_WRITING_VERBS = r"""
    analy[sz]e | build | calculate | change | compare | debug | draft | edit | explain | fix
  | generate | implement | list | make | refactor | review | rewrite | show | summari[sz]e
  | translate | write
"""
_WORD = re.compile(r"\w+|[👍🙏👋]")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")


def _whole_words(phrases: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\S)(?:{phrases})(?!\S)", re.VERBOSE)


_PHRASE = _whole_words(
    "|".join((_ABOUT_THE_ASSISTANT, _GREETING, _THANKS, _CLOSING, _YES, _ASSENT))
)
_SAYS_YES, _ASSENTS = _whole_words(_YES), _whole_words(_ASSENT)
_SHORT_ANSWER = re.compile(r"no(?:pe)?|nah|not really|morning|afternoon|evening")
_DECLINES, _THANKS_US = _whole_words(_CLOSING), _whole_words(_THANKS)
_TOOL_VERB, _ACTION_VERB = (
    _whole_words(_TOOL_VERBS),
    _whole_words(f"{_TOOL_VERBS}|{_WRITING_VERBS}"),
)


def is_small_talk(text: str, more: Sequence[re.Pattern[str]] = ()) -> bool:
    """True when stock phrases make up all of it, so that a greeting can't hide a question."""
    if len(text) > MAX_CHARACTERS:
        return False
    words = _plain(text)
    if words and not _PHRASE.sub("", words).strip():
        return True
    if not any(expression.search(text) for expression in more) or _ACTION_VERB.search(words):
        return False
    for expression in more:
        text = expression.sub(" ", text)
    return not _PHRASE.sub("", _plain(text)).strip()


def asks_for_a_tool(text: str) -> bool:
    return bool(_TOOL_VERB.search(_plain(text)))


def says_yes(small_talk: str) -> bool:
    """ "Yes, thanks" and "ok" accept an offer. "Ok, thanks" and "of course not" don't."""
    words = _plain(small_talk)
    if words.startswith(("no", "nah")):
        return False
    closes = _DECLINES.search(words) or _THANKS_US.search(words)
    return bool(_SAYS_YES.search(words) or (_ASSENTS.search(words) and not closes))


def could_be_an_answer(small_talk: str) -> bool:
    return says_yes(small_talk) or bool(_SHORT_ANSWER.fullmatch(_plain(small_talk)))


def substance(reply: str) -> list[str]:
    """The sentences of an assistant's turn that are more than manners."""
    return [
        sentence for sentence in _SENTENCE_END.split(reply) if _is_substantial(_plain(sentence))
    ]


def is_offer(sentence: str) -> bool:
    return "?" in sentence or bool(_OFFER.search(_plain(sentence)))


def _is_substantial(words: str) -> bool:
    is_pleasantry = _PLEASANTRY.search(words) and not _LOOKS_UP.search(words)
    return bool(words) and not (is_pleasantry or is_small_talk(words))


def _plain(text: str) -> str:
    return " ".join(_WORD.findall(text.lower().replace("'", "").replace("’", "")))
