"""A small firm's documents, with so many alike that a question alone can't find the far one."""

import bm25s

from lag_router._hops.terms import terms_in
from scripted import Search

_NAMES = "Alder Birch Cedar Dogwood Elm Fir Ginkgo Hazel Ivy Juniper Kauri Larch".split()  # noqa: SIM905
_NEAR = [
    "Wiki. Delivery slots for the loading bay are assigned by `dock-sync`, which replaced a diary.",
    "Safety sheets. Acetylene cylinders are stored under code HZ-14. Keep them upright.",
    "Site list.\n| Site | Landlord | Desks |\n| Quayside | Tamarisk Estates | 40 |",
    "Staff handbook. The canteen opens at 07:30 and serves breakfast until ten.",
    "Staff handbook. Bicycles may be parked in the shed behind reception.",
    "Catalogue. The Kestrel van carries 900 kilograms and seats three.",
    "Catalogue. The Merlin truck carries 7,000 kilograms and seats two.",
]
_SERVICES = [f"{name.lower()}-feed" for name in _NAMES]
_CODES = [f"HZ-{number}" for number in range(20, 32)]
_LANDLORDS = [f"{name} Holdings" for name in _NAMES]
DOCUMENTS = [
    *_NEAR,
    *(f"Runbooks. `{s}` is backed up every night." for s in [*_SERVICES, "dock-sync"]),
    *(f"Store rules. {code} goods are inspected every month." for code in [*_CODES, "HZ-14"]),
    *(f"Leases. {each} needs 90 days of notice." for each in [*_LANDLORDS, "Tamarisk Estates"]),
]
# A question, and the link that leads from its first passage to its second.
BRIDGES = {
    "How often is the service that assigns delivery slots backed up?": "dock-sync",
    "How often must acetylene cylinders be inspected?": "HZ-14",
    "How much notice does the landlord of Quayside need?": "Tamarisk Estates",
}
BRIDGE, LINK = next(iter(BRIDGES.items()))


def keyword_search(documents=DOCUMENTS, count=4):
    index = bm25s.BM25()
    index.index([terms_in(text) for text in documents], show_progress=False)

    def find(query):
        scores = index.get_scores(terms_in(query) or ["?"])
        return [documents[at] for at in (-scores).argsort(kind="stable")[:count] if scores[at]]

    return Search(find)


def holding(link):
    return [text for text in DOCUMENTS if link in text]
