// lag_router/_scoring/wrappers.py: the person's words, without what was put round them.

import { python } from "./shared.js";
import { after, head, lstrip, rstrip, strip, tail } from "./text.js";

const { MOST_LAYERS, EDGE, OPENING, CLOSING, HEADED, LABEL, TAG, END_TAG } = python.wrappers;
const { MAY_BE_WRAPPED, SPEAKS_OF_MARKUP } = python.wrappers;
const { NAMES_CONTEXT, NAMES_PERSON, NAMES_MATERIAL } = python.wrappers;

/** Peel the text from both ends. A message that is nothing but a wrapper is left as it is. */
export function ownWords(text) {
  for (let layer = 0; layer < MOST_LAYERS && MAY_BE_WRAPPED.search(text); layer++) {
    let inner = "";
    for (const peel of [block, opening, contextAbove, closing]) inner ||= strip(peel(text));
    if (!inner) break;
    text = inner;
  }
  return text;
}

function opening(text) {
  const found = OPENING.match(head(text, EDGE));
  return found ? text.slice(found[0].length) : "";
}

function closing(text) {
  const found = CLOSING.search(tail(text, EDGE));
  return found ? text.slice(0, -found[0].length) : "";
}

function contextAbove(text) {
  const label = HEADED.match(text) && LABEL.finditer(text).at(-1);
  return label ? after(label) : "";
}

function block(text) {
  for (const { name, inside, rest } of [firstBlock(text), lastBlock(text)].filter(Boolean)) {
    const isProse = strip(rest) && !TAG.match(lstrip(rest));
    if (NAMES_PERSON.fullmatch(name) && !isProse && !inside.includes("</")) return inside;
    if (strip(rest) && isAdded(name, inside, rest)) return rest;
  }
  return "";
}

function firstBlock(text) {
  const tag = TAG.match(text);
  if (!tag) return null;
  const closer = tag[1] ? `</${tag[1]}>` : `[/${tag[2]}]`;
  const [inside, ...rest] = after(tag).split(closer);
  return rest.length ? { name: tag[1] ?? tag[2], inside, rest: rest.join(closer) } : null;
}

function lastBlock(text) {
  const end = END_TAG.search(text);
  const start = end ? text.lastIndexOf(end[1] ? `<${end[1]}` : `[${end[2]}]`) : -1;
  const tag = start >= 0 && TAG.match(text.slice(start));
  if (!tag) return null;
  const inside = after(tag).slice(0, -end[0].length);
  return { name: end[1] ?? end[2], inside, rest: text.slice(0, start) };
}

/** A file that the person pasted is theirs: they introduce it, or its tags nest. */
function isAdded(name, inside, rest) {
  const [isCompound, nests] = [/[_ -]/.test(name), inside.includes("</")];
  if (NAMES_CONTEXT.search(name) && (isCompound || !SPEAKS_OF_MARKUP.search(rest))) {
    return !rest.includes("<?xml") && !(rstrip(rest).endsWith(":") && nests);
  }
  const isIntroduced = /(:|：|\?>)$/.test(rstrip(rest)) || SPEAKS_OF_MARKUP.search(rest);
  return !(isIntroduced || (nests && !isCompound) || NAMES_MATERIAL.fullmatch(name));
}
