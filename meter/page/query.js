// lag_router/_routing/query.py: the text to search for.

import { python, settings } from "./shared.js";
import { clip, exceeds, head, length, split, trimmed } from "./text.js";

const { SENTENCE, ASKS } = python.query;
const { queryBudget } = settings;

const casefold = (word) => word.toLowerCase().toUpperCase();

/** Such as "Gold plan: How much does it cost?". Each word is there once. */
export function standingAlone(words, borrowed) {
  const said = new Set(split(words).map(trimmed).map(casefold));
  const fresh = borrowed.filter((word) => !said.has(casefold(word)) && said.add(casefold(word)));
  const subject = head(fresh.join(" "), Math.floor(queryBudget / 2));
  const opening = subject && `${subject}: `;
  return opening + shortened(words, queryBudget - length(opening));
}

/** The sentences that ask something, and then as many from both ends as there is room for. */
function shortened(words, limit) {
  if (!exceeds(words, limit)) return words;
  const sentences = SENTENCE.split(words);
  const count = sentences.length;
  const rank = (at) => (ASKS.search(sentences[at]) ? 0 : count) + Math.min(at, count - 1 - at);
  const ranked = [...sentences.keys()].sort((a, b) => rank(a) - rank(b));
  let room = limit;
  const kept = new Set(ranked.filter((at) => (room -= length(sentences[at]) + 1) >= 0));
  return kept.size > 2 ? sentences.filter((_, at) => kept.has(at)).join(" ") : clip(words, limit);
}
