// lag_router/_english and _options.py: small talk, and what a short reply says yes to or picks.

import { python } from "./shared.js";
import { exceeds, lines, strip } from "./text.js";

const { MAX_CHARACTERS, WORD, PHRASE, SAYS_YES, ASSENTS, SHORT_ANSWER } = python.small_talk;
const { DECLINES, THANKS_US, TOOL_VERB } = python.small_talk;
const { SENTENCE_END, PLEASANTRY, LOOKS_UP, OFFER } = python.small_talk;
const { PROPOSAL } = python.assistant_turn;
const { OPTION, PICK, LONGEST_PICK } = python.options;

const plain = (text) => WORD.findall(text.toLowerCase().replace(/['’]/g, "")).join(" ");
const optionOn = (line) => strip(OPTION.match(line)?.[1] ?? "");

export const asksForATool = (text) => TOOL_VERB.search(plain(text));

/** Small talk, unless it is really a yes to the assistant's offer, or a no to its question. */
export function isChat(text, reply) {
  if (!isSmallTalk(text)) return false;
  if (saysYes(plain(text))) return !offers(reply) && !asksBack(reply);
  return !(SHORT_ANSWER.fullmatch(plain(text)) && asksBack(reply));
}

/** Turn "2", "the second one" or "第二个" into the words of that option. */
export function pickedOption(text, reply) {
  const pick = !exceeds(text, LONGEST_PICK) && PICK.fullmatch(text.normalize("NFKC").toLowerCase());
  if (!pick) return undefined;
  const [, digit, ...ordinals] = pick;
  // In any script, a digit's code point ends in its value.
  const position = digit ? (digit.codePointAt(0) % 16) - 1 : ordinals.findIndex(Boolean);
  return lines(reply).map(optionOn).filter(Boolean)[position];
}

function isSmallTalk(text) {
  return !exceeds(text, MAX_CHARACTERS) && plain(text) && !strip(PHRASE.sub("", plain(text)));
}

function saysYes(words) {
  if (words.startsWith("no") || words.startsWith("nah")) return false;
  const closes = DECLINES.search(words) || THANKS_US.search(words);
  return SAYS_YES.search(words) || (ASSENTS.search(words) && !closes);
}

function offers(reply) {
  const isOffer = (sentence) => sentence.includes("?") || OFFER.search(plain(sentence));
  return prose(reply).slice(-3).some(isOffer);
}

function asksBack(reply) {
  if (optionOn(reply.split("\n")[0])) return false; // a list that comes first is an answer
  const [sentence, ...more] = prose(reply);
  return !more.length && sentence?.endsWith("?") && !PROPOSAL.match(sentence);
}

/** The sentences that are neither options nor mere manners. */
function prose(reply) {
  const unlisted = lines(reply).filter((line) => !optionOn(line));
  return SENTENCE_END.split(unlisted.join("\n")).filter((sentence) => {
    const words = plain(sentence);
    const isPleasantry = PLEASANTRY.search(words) && !LOOKS_UP.search(words);
    return words && !isPleasantry && !isSmallTalk(words);
  });
}
