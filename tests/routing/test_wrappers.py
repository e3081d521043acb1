"""What an application puts round a message changes neither its route nor its query."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lag_router._scoring.wrappers import own_words

REMINDER = "<system-reminder>\nThe todo list is empty. Don't mention this.\n</system-reminder>"
WRAPPERS = [
    REMINDER + "\n{}",
    "{}\n\n" + REMINDER,
    REMINDER + "{}" + REMINDER,
    '<crm_record id="7"><tier>gold</tier></crm_record>\n{}',
    "<weather>Rain, 12 degrees</weather> {}",
    "<context>\nPage: /billing\n</context>\n<user_query>\n{}\n</user_query>",
    "<user_message>{}</user_message>\n<environment_details>cwd: /app</environment_details>",
    "[CONTEXT]\nplan: pro\n[/CONTEXT]\n{}",
    "[System note: the user is on the pricing page]\n{}",
    "{}\n[context: locale=en-GB, plan=free]",
    "### Context\nThe customer has two open orders.\n\n### User message\n{}",
    "--- Context ---\nTier: gold\n--- End of context ---\n{}",
    'Conversation info (untrusted metadata):\n```json\n{{"sender": "ana"}}\n```\n\n{}',
    "---\nuser: ana\nplan: pro\n---\n{}",
    "<!-- widget v2 -->{}",
    "Current date: 7 April 2026\nTimezone: Europe/Berlin\n\n{}",
    "[Tue 2026-04-07 09:15 CET] {}",
    "[09:15] Ana Ruiz: {}",
    "(07/04/2026, 9:15 am) {}",
    "2026-04-07T09:15:00Z {}",
    "2026-04-07 09:15:22 UTC - {}",
    "{} [sent 09:15]",
    "<@U04AB12CD> {}",
    "<at>Help Bot</at> {}",
    "@helpdesk, {}",
    "{} @helpdesk",
    "@Payroll Assistant {}",
    "(System note: signed in) {}",
    "[Slack #it-help] <@U04AB12CD> {}",
    "User: {}",
    "From: ana@example.com\nTo: help@example.com\nSent: Monday\n\n{}",
    "{}\n\nBest regards,\nAna Ruiz\nHead of Buying | Northfield Ltd\n+44 20 7946 0000",
    "{}\n\nThanks, Tom",
    "{}\n\nMit freundlichen Grüßen\nJonas Weber",
    "{}\n-- \nTom\nwww.example.com",
    "{}\n\nAna Ruiz\nBuyer | Northfield Ltd",
    "{}\n\nSent from my iPhone",
    "{}\n\nThis email and its attachments are confidential. If it is not for you, delete it.",
    "{}\n\nOn Mon, 6 Apr 2026, Support wrote:\n> How can we help?\n> The team",
]
MESSAGES = ["What is the refund window?", "thanks!", "Can you fix it?", "Wie exportiere ich Daten?"]
THE_PERSONS_OWN = [
    "Convert this to JSON:\n<note><to>Ana</to><body>Call me</body></note>",
    '<?xml version="1.0"?>\n<context><bean id="a"/></context>',
    "<project><version>1</version></project>\nWhy won't this build?",
    "Is this valid XML? <metadata>one</metadata>",
    "Summarise\n<article>The bridge opened in May.</article>",
    "Translate:\n<b>Closed today</b>",
    "What does the <head> tag do?",
    "Mail it to ana@example.com",
    "09:15 train to Leeds, is it running?",
    "2026-04-07 outage report",
    "[ERROR] disk full",
    "Does the shop open at 9:30?",
    "Is it due (by 5 May) or later?",
    "Hello\nThanks,\nplease reset my password",
    "I have the form.\nThanks,\nAna\nP.S. I also need the address",
    "Was the parcel sent from Berlin",
    "Which trains run (after 22:00)",
    REMINDER,
    "<@U04AB12CD>",
]


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_changes_neither_the_route_nor_the_query(router, wrapper):
    for message in MESSAGES:
        assert own_words(wrapper.format(message)) == message
        assert router.route(wrapper.format(message)) == router.route(message)


@pytest.mark.parametrize("text", THE_PERSONS_OWN)
def test_what_the_person_wrote_or_pasted_is_kept(text):
    assert own_words(text) == text


@given(st.lists(st.sampled_from([*WRAPPERS, *MESSAGES, "<a>", "</a>", "[", "\n"]), max_size=6))
def test_the_words_are_always_a_part_of_the_text_and_never_none_of_it(pieces):
    text = "".join(pieces).strip()
    assert own_words(text) in text
    assert bool(own_words(text)) == bool(text)
