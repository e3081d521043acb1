// lag_router/_text.py, and Python's own view of a string: its spaces, lines and code points.

import { python } from "./shared.js";

const { GAP, SCORED_CHARACTERS, PUNCTUATION, LETTER, OTHER_SCRIPT_SHARE, VISIBLE } = python.text;

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const length = (text) => [...text].length;
export const split = (text) => text.match(/[^\p{White_Space}\x1c-\x1f]+/gv) ?? [];
export const lines = (text) => text.split(/\r\n|[\n-\r\x1c-\x1e\x85\u2028\u2029]/);
export const after = (found) => found.input.slice(found.index + found[0].length);

// A code point takes at most two units, so a huge text need not be split up.
export const head = (text, count) => [...text.slice(0, 2 * count)].slice(0, count).join("");
export const tail = (text, count) => [...text.slice(-2 * count)].slice(-count).join("");
export const exceeds = (text, count) => head(text, count).length < text.length;

const isSpace = (character) => !VISIBLE.match(character);

export function lstrip(text, goes = isSpace) {
  let start = 0;
  while (start < text.length && goes(text[start])) start++;
  return text.slice(start);
}

export function rstrip(text, goes = isSpace) {
  let end = text.length;
  while (end && goes(text[end - 1])) end--;
  return text.slice(0, end);
}

export const strip = (text, goes = isSpace) => rstrip(lstrip(text, goes), goes);
export const trimmed = (word) => strip(word, (character) => PUNCTUATION.includes(character));

/** Strip the text, and keep its start and its end. */
export function clip(text, limit) {
  const stripped = strip(text).toWellFormed();
  if (!exceeds(stripped, limit)) return stripped;
  const half = (limit - GAP.length) / 2;
  return head(stripped, Math.floor(half)) + GAP + tail(stripped, Math.ceil(half));
}

export function inAnotherScript(message, known) {
  const text = clip(message, SCORED_CHARACTERS);
  const letters = LETTER.findall(text).length;
  return letters - known.findall(text).length > OTHER_SCRIPT_SHARE * letters;
}
