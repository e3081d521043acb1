// What can be told without the model. Lengths count code points, as Python's do.

import { chances, gap, limits, lookUps, patterns, words } from "./shared.js";

const matches = (pattern, text) => text.match(pattern) ?? [];
const isSpace = (character) => character.search(patterns.space) === 0;

/** Strip the text, and keep its start and its end. */
export function clip(text, limit) {
  let [start, end] = [0, text.length];
  while (start < end && isSpace(text[start])) start++;
  while (start < end && isSpace(text[end - 1])) end--;
  const stripped = text.slice(start, end);

  // A code point takes at most two units, so a huge paste need not be split up.
  const opening = [...stripped.slice(0, 2 * limit + 1)];
  if (opening.length <= limit) return stripped.toWellFormed();
  const head = Math.floor((limit - gap.length) / 2);
  const closing = [...stripped.slice(-2 * limit)].slice(head + gap.length - limit);
  return [...opening.slice(0, head), gap, ...closing].join("").toWellFormed();
}

export const isBlank = (text) => !text.replace(patterns.invisible, "");

export function isSmallTalk(text) {
  if ([...text].length > limits.smallTalk) return false;
  const plain = matches(patterns.plainWord, text.toLowerCase().replace(/['’]/g, "")).join(" ");
  return plain !== "" && !plain.replace(patterns.smallTalk, "").trim();
}

export function inAnotherScript(text) {
  const letters = matches(patterns.letter, text).length;
  return letters - matches(patterns.latin, text).length > limits.otherScriptShare * letters;
}

export function* findCues(text) {
  const tokens = matches(patterns.cueToken, text.toLowerCase().replaceAll("’", "'"));
  const seen = new Set();
  for (const [position, token] of tokens.entries()) {
    const cue = (kind) => ({ kind, text: token });
    const points = words.pointers.has(token) && words.notNouns.has(tokens[position + 1] ?? "");
    const opensSentence = [undefined, ".", "?", "!"].includes(tokens[position - 1]);

    if (words.links.has(token)) yield cue("clause_link");
    else if (words.comparisons.has(token)) yield cue("comparison");
    else if (words.pronouns.has(token) || points) yield cue("loose_pronoun");
    else if (words.names.has(token)) yield cue("ambiguous_name");
    else if (words.vague.has(token)) yield cue("vague_word");
    if (words.relatives.has(token) && !opensSentence) yield cue("relative_clause");

    // One "of" or one comma is ordinary. The second makes a chain, or a list.
    const kind = /^(of|'s)$/.test(token) ? "of_chain" : /^[,;?]$/.test(token) ? "list" : null;
    if (kind && seen.has(kind)) yield cue(kind);
    seen.add(kind);
  }
}

/** The signals that stand in where the model doesn't know the language. */
export function guess(cues) {
  const depth = cues.reduce((sum, { kind }) => sum + (lookUps[kind] ?? 0), 1);
  const clear = cues.reduce((chance, { kind }) => chance * (1 - (chances[kind] ?? 0)), 1);
  return { scope: 0, depth: Math.min(depth, limits.depth), ambiguity: 1 - clear };
}
