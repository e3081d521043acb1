"""The code, the prose and the settings in the manual."""

import re


def blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """The names by which a link can reach its headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def leaves(table, *path):
    """Each value of a nested table, with the keys that lead to it."""
    for key, value in table.items():
        yield from leaves(value, *path, key) if isinstance(value, dict) else [((*path, key), value)]
