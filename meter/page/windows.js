// lag_router/_scoring/windows.py: how a message and the turns before it are laid out for the model.

import { Tokenizer } from "./tokenizers/tokenizers.min.mjs";
import { download, python } from "./shared.js";
import { clip, rstrip, split, sum } from "./text.js";

const { START, END, UNKNOWN, OPENING, CONTINUATION, CLOSING, UNSPACED } = python.windows;
const { MESSAGE_TOKENS, HISTORY_TOKENS, OVERLAP, TURNS, CHARACTERS_A_TOKEN } = python.windows;

const tokenizer = new Tokenizer(await (await download("tokenizer.json")).json(), {});
// Python's tokenizer takes a final Σ as any other, U+0085 as a space, and U+FEFF as unknown.
const AS_IN_PYTHON = { Σ: "σ", "\x85": " ", "\ufeff": "\uffff" };

export const piece = (id) => tokenizer.id_to_token(id);

const size = (words) => sum(words.map((word) => word.ids.length));

/** `turns` holds at most one turn of each role, oldest first. So does the layout. */
export function layOut(text, turns) {
  const message = encode(rstrip(text, (character) => CLOSING.includes(character)));
  const [first, ...later] = overlapping(message).map((part, at) => {
    const ids = [START, ...part, END];
    return { ids, segments: ids.map(() => (at ? CONTINUATION : OPENING)) };
  });
  const placed = [];
  for (const { role, text } of turns.toReversed()) {
    const [segment, allowed] = TURNS[role][0];
    const most = Math.min(allowed, HISTORY_TOKENS - size(placed.flat()));
    const words = bothEnds(split(clip(text, most * CHARACTERS_A_TOKEN)).flatMap(wordsIn), most);
    for (const word of words) {
      word.place = first.ids.length;
      first.ids.push(...word.ids);
      first.segments.push(...word.ids.map(() => segment));
    }
    placed.unshift(words);
  }
  return { message, windows: [first, ...later], turns: placed };
}

function encode(text) {
  const prepared = text.normalize("NFKC").replace(/[Σ\x85\ufeff]/g, (found) => AS_IN_PYTHON[found]);
  return tokenizer.tokenize(prepared).map((token) => tokenizer.token_to_id(token) ?? UNKNOWN);
}

/** One word or, where the script has no spaces, a word for each token. */
function wordsIn(spaced) {
  const ids = encode(spaced);
  if (!UNSPACED.search(spaced)) return [{ text: spaced, ids }];
  return ids.map((id, at) => {
    const text = id === UNKNOWN ? "" : piece(id).replace(/^▁/, "");
    return { text, ids: [id], joinsOn: at > 0 };
  });
}

/** As few windows as will do, of about the same length. */
function overlapping(ids) {
  if (ids.length <= MESSAGE_TOKENS) return [ids];
  const fresh = ids.length - OVERLAP;
  const stride = Math.ceil(fresh / Math.ceil(fresh / (MESSAGE_TOKENS - OVERLAP)));
  const starts = Array.from({ length: Math.ceil(fresh / stride) }, (_, at) => at * stride);
  return starts.map((start) => ids.slice(start, start + stride + OVERLAP));
}

function bothEnds(words, most) {
  const head = fitting(words, Math.floor((most * 3) / 5));
  return [...head, ...fitting(words.slice(head.length).reverse(), most - size(head)).reverse()];
}

function fitting(words, most) {
  const over = words.findIndex((word) => (most -= word.ids.length) < 0);
  return over < 0 ? words : words.slice(0, over);
}
