"""What comes round a message and says nothing of its route: manners, stamps, logs and slips."""

import random

from training.data import Turns

_OPENERS = (
    "Hi,", "Hello!", "hey", "Good morning.", "Hi there, quick question:", "Thanks! Also,",
    "ok so", "Sorry to bother you, but", "Great, thank you.", "Dear team,", "One more thing:",
    "Hope you're well.", "pls help", "Just wondering,", "Got it.", "I'm new here.",
)  # fmt: skip
_CLOSERS = ("Thanks!", "thank you", "pls", "Any help appreciated.", "cheers", "It's urgent.")
_NAMES = ("Ana Ruiz", "Tom", "Priya Nair", "j.okafor", "Wei", "Marta K", "Sam Lindqvist", "dev_01")
_JOBS = ("Account Manager", "Head of Operations", "Northfield Ltd", "IT Support", "Buyer | Retail")
_STAMPS = (
    "{date} {time}", "[{time}]", "({date})", "{time} {name}:", "@{bot}", "@{bot},", "{name}:",
    "User:", "[{name} in #general]", "From: {name}", "Current date: {date}.", "[web chat]",
    "Message from {name} at {time}:", "lang=en channel=widget", "Ticket #{n}:", "Q:", "Question:",
    "Today is {date}.", "The user is on the /account page. User says:", "[user_id={n}]",
)  # fmt: skip
_SIGNATURES = (
    "Best,\n{name}", "Kind regards\n{name}\n{job}", "Sent from my phone", "- {name}", "{name}",
    "{name} | {job} | +44 20 7946 0{n}", "Get Outlook for Android", "(sent {date} {time})",
    "@{bot}", "Thanks,\n{name}\n{job}\nwww.example.com", "[ref {n}]", "(edited)",
    "This email is confidential. If you received it in error, please delete it.",
)  # fmt: skip
# A person's manners, and the reply. The second also serves as a welcome with nothing before it.
_GREETINGS = {
    "en": (
        ("hi", "hello there", "Good morning", "hey, got a problem", "can you help me?", "thanks",
         "I have a question", "anyone there?", "need assistance please", "how are you"),
        ("Hello! How can I help?", "Hi, what can I do for you today?", "Sure, go ahead.",
         "Welcome to Brightline. Ask me about deliveries, returns or payments.", "I'm listening.",
         "Hi, I'm Max, the virtual assistant. I know our products, policies and services.",
         "Happy to help. What's going on?", "You're welcome!", "Good day! I'm here to help."),
    ),
    "es": (("hola", "gracias", "necesito ayuda"), ("¡Hola! ¿En qué puedo ayudarte?", "De nada.")),
    "de": (("Hallo", "danke", "ich brauche Hilfe"), ("Guten Tag! Wie kann ich helfen?", "Gern.")),
    "fr": (("bonjour", "merci", "une question"), ("Bonjour ! Je vous écoute.", "Avec plaisir.")),
    "pt": (("oi", "obrigado", "preciso de ajuda"), ("Olá! Como posso ajudar?", "De nada!")),
    "it": (("ciao", "grazie", "mi serve aiuto"), ("Buongiorno! Come posso aiutarti?", "Prego!")),
    "nl": (("hoi", "bedankt", "een vraag"), ("Hallo! Waarmee kan ik helpen?", "Graag gedaan.")),
    "ru": (("привет", "спасибо", "помогите"), ("Здравствуйте! Чем могу помочь?", "Пожалуйста.")),
    "zh": (("在吗", "谢谢", "我有个问题"), ("您好！请问有什么可以帮您？", "不客气。")),
    "ja": (("こんにちは", "ありがとう"), ("こんにちは！ご用件をどうぞ。", "どういたしまして。")),
    "ko": (("안녕하세요", "감사합니다"), ("안녕하세요! 무엇을 도와드릴까요?", "천만에요.")),
    "ar": (("مرحبا", "شكرا", "عندي سؤال"), ("أهلاً! كيف أقدر أساعدك؟", "العفو.")),
    "hi": (("नमस्ते", "धन्यवाद"), ("नमस्ते! मैं आपकी क्या मदद करूँ?", "आपका स्वागत है।")),
}  # fmt: skip
_QUESTIONS_BACK = (
    "Could you say a little more about what you need?", "Which one do you mean?",
    "What is it about?",
    "I'm not sure what you mean. Please give me more detail.", "What are you referring to?",
    "Sorry, I need more information to help with that.", "Can you be more specific?",
)  # fmt: skip
_AFTERTHOUGHTS = (
    "Anything else?", "Let me know if you have other questions.", "[1]", "I hope that helps!",
    "Is there anything else I can help you with today?", "See the linked page for details [2].",
)  # fmt: skip
_TASKS = (
    "Summarise this:", "Turn these lines into a table", "Translate the text into Polish",
    "Fix the grammar here", "tl;dr please", "Make bullet points out of this", "Sort these lines",
    "Which of these lines is longest?", "Pull out every number from the text", "Proofread:",
)  # fmt: skip
_ELLIPSES = (
    "and {}?", "And for {}?", "what about {}", "How about {}?", "in {}?", "{}?", "same for {}",
    "now {} please", "sorry, I meant {}", "No, {}.", "and with {}", "ok and {}?", "to {}?",
)  # fmt: skip
_DOUBTS = (
    "That can't be right.", "That seems old.", "I think that changed.", "This is out of date,",
    "Not convinced,", "that's stale", "Hmm, wrong.", "", "", "",
)  # fmt: skip
_RETRIES = (
    "check again", "Please look once more.", "can you re-check?", "try another search", "retry",
    "look that up afresh", "find a newer source", "double check it", "run the search once more",
)  # fmt: skip
_SHORT_ANSWERS = (
    "It is {n}.", "About {n}.", "Yes.", "No, it isn't.", "{n} pounds.", "{n} [1].", "On {date}.",
    "That would be {name}.", "The documents say {n}.", "I couldn't find that.",
)  # fmt: skip
_SHRUGS = (
    "dunno", "I don't know", "that one", "the thing from before", "you know which", "no idea",
    "I'm unsure", "this", "the usual", "can't remember", "whichever", "just the thing", "them",
)  # fmt: skip
_LOG_LEVELS = ("INFO", "WARN", "ERROR", "DEBUG", "FATAL", "[error]", "level=warn")
_LOG_EVENTS = (
    "connection refused", "request timed out after {n} ms", "retry {n} failed", "job {n} started",
    "GET /api/v2/items/{n} 502", "out of memory in pid {n}", "heartbeat ok", "disk usage at {n}",
    "at com.example.Handler.run(Handler.java:{n})", 'File "main.py", line {n}, in run',
    "permission denied for user {n}", "queue depth {n}", "could not acquire lock", "exit code {n}",
)  # fmt: skip
_LOG_SOURCES = ("worker", "db", "api", "scheduler", "kernel", "auth", "cache", "gateway")


def trimmed(text: str, language: str, rng: random.Random) -> str:
    """Sometimes add manners, a stamp, a signature or a typo."""
    roll = rng.random()
    if roll < 0.03:
        return f"{_filled(rng.choice(_STAMPS), rng)} {text}"
    if roll < 0.05:
        return f"{text}\n{_filled(rng.choice(_SIGNATURES), rng)}"
    if roll < 0.12 and len(text) > 20:
        at = rng.randrange(len(text))
        return text[:at] + text[at + 1 :]
    if language == "en" and roll < 0.17:
        return f"{rng.choice(_OPENERS)} {text}"
    if language == "en" and roll < 0.20:
        return f"{text} {rng.choice(_CLOSERS)}"
    return text


def greeting(language: str, rng: random.Random) -> Turns:
    """A history that holds nothing to refer to. A chat may change its language after it."""
    if language not in _GREETINGS or rng.random() < 0.15:
        language = rng.choice(list(_GREETINGS))
    said, replied = map(rng.choice, _GREETINGS[language])
    return (("user", said), ("assistant", replied))[rng.random() < 0.3 :]


def thanks(rng: random.Random) -> Turns:
    said = rng.choice(("thanks", "ok great", "Thank you!", "got it"))
    return ("user", said), ("assistant", rng.choice(("You're welcome!", "Glad to help.")))


def question_back(rng: random.Random) -> str:
    return rng.choice(_QUESTIONS_BACK)


def afterthought(rng: random.Random) -> str:
    return rng.choice(_AFTERTHOUGHTS)


def elliptical(instead: str, rng: random.Random) -> str:
    return rng.choice(_ELLIPSES).format(instead)


def doubt(rng: random.Random) -> str:
    return f"{rng.choice(_DOUBTS)} {rng.choice(_RETRIES)}".strip()


def short_answer(rng: random.Random) -> str:
    return _filled(rng.choice(_SHORT_ANSWERS), rng)


def shrug(rng: random.Random) -> str:
    return rng.choice(_SHRUGS)


def task(rng: random.Random) -> str:
    """Something to do with a paste, which needs no look-up."""
    return rng.choice(_TASKS)


def log(count: int, rng: random.Random) -> list[str]:
    level, source = rng.choice(_LOG_LEVELS), rng.choice(_LOG_SOURCES)
    stamp = rng.choice(("{time}", "Mar 14 {time}", "{date} {time}"))
    lines = (f"{stamp} {level} {source} {rng.choice(_LOG_EVENTS)}" for _ in range(count))
    return [_filled(line, rng) for line in lines]


def _filled(template: str, rng: random.Random) -> str:
    year, month, day = rng.randint(2019, 2030), rng.randint(1, 12), rng.randint(1, 28)
    dates = f"{year}-{month:02}-{day:02}", f"{day}/{month}/{year}", f"Friday, {day} June {year}"
    return template.format(
        date=rng.choice(dates),
        time=f"{rng.randint(1, 23)}:{rng.randint(10, 59)}{rng.choice(('', ':07', ' pm', ' UTC'))}",
        name=rng.choice(_NAMES),
        job=rng.choice(_JOBS),
        bot=rng.choice(("bot", "helpdesk", "assistant", "AskIT")),
        n=rng.randint(100, 999),
    )
