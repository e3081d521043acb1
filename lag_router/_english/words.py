"""English words as hops compare them: their stems, the empty ones, and those of like meaning."""

import re

_FUNCTION_WORDS = """
a about after again all also am an and any anyone are as at be because been before being between
both but by can could d did didn do does doesn don during each either else for from get gets got
had has have having he hello her here hers hi him his how i if in into is isn it its just know let
ll m many may me might much must my need no nor not of on one or our ours out please re s shall she
should so some someone such t tell than thanks that the their theirs them then there these they
this those to up us ve was we were what when where whether which while who whom whose why will with
would you your yours
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
NAME_JOINERS = "of|the|de|del|der|di|da|du|la|le|van|von|bin|al|&"
ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "St", "Jr", "Sr", "No", "Mt", "Lt", "vs")
RELATIVE_WORDS = frozenset({"that", "which", "who", "whose", "whom", "where", "whoever"})

# A question says "who supplies" where the passage says "bought from".
_ALIKE = """
born birth birthday birthplace native
die died dies death dead killed buried burial
wife husband spouse married marry wed widow
father mother parent son daughter child children grandfather grandmother grandson
brother sister sibling uncle aunt
perform performer singer sang sung sings recorded band artist
write wrote written writer author novelist screenwriter
compose composer music score
play actor actress star starring cast portray
found founder establish create creator formed inventor invented
own owner maintain maintainer responsible belongs looks
lead leader led head manage manager boss chief runs run chair supervisor reports
supply supplier vendor provider provides bought buy contractor sells
make made maker manufacturer built builds produce producer
locate location based situated headquarters headquartered sits housed kept stored held hosted
cost price fee charge pay paid rate
phone telephone call ring extension reach contact number
approve approval authorise authorize sign
check inspect inspection audit review test
repair fix service mend
often every daily weekly monthly quarterly annually yearly
long days weeks months years hours minutes
end ends expire expires until renew renewal
start begin began open launch
study studied educated graduate attended alma
employ employer works worked member joined
allowed allow permitted forbidden banned
deliver delivery arrive arrives ship ships
collect collection fetch pick pickup
holiday leave vacation
staff employee employees worker people
customer client passenger guest
broken break fault faulty fail failure outage
limit maximum cap most
book booking reserve
"""
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")
_STEM_LETTERS = 6


def stem(word: str) -> str:
    """Of a word in lower case. It is rough, but the same for "director" and "directed"."""
    return _ENDING.sub("", word)[:_STEM_LETTERS] if word.isalpha() else word


ALIKE = {
    stem(word): frozenset(map(stem, line.split()))
    for line in _ALIKE.splitlines()
    for word in line.split()
}
