// lag_router/_routing/policy.py, for one message with no history and the shipped settings.

import { score } from "./scorer.js";
import { ladder, limits, otherwise, settings } from "./shared.js";
import { clip, isBlank, isSmallTalk } from "./wording.js";

const TESTS = { ">=": (a, b) => a >= b, "<": (a, b) => a < b, ">": (a, b) => a > b };

/** The first line that applies decides. There is no trace where the model was skipped. */
export async function decide(message) {
  const text = clip(message, limits.message);
  if (isBlank(text)) return { route: "clarify", reason: "The message has no text." };
  if (isSmallTalk(text)) {
    return { route: "direct", reason: "It is small talk, or about the assistant." };
  }

  const trace = await score(text);
  const values = { ...trace.raw, load: trace.complexity.total, tau: settings.tau };
  const isGuess = trace.flags.includes("unknown_language"); // which is always searched for
  const rung = ladder
    .filter(({ route }) => !isGuess || route === "decompose")
    .find(({ reads, test, limit }) => TESTS[test](values[reads], limit));
  const { route, reads, reason } = rung ?? { route: "retrieve", reads: "load", reason: otherwise };

  const guessed = rung
    ? "The model doesn't know this language, and the wording suggests several look-ups."
    : "The model doesn't know this language, so one look-up is the safe choice.";
  const filled = reason.replace(/\{(\w+)\}/g, (_, name) => values[name].toFixed(2));
  const decidedBy = reads === "load" ? "total" : reads;
  return { route, reason: isGuess ? guessed : filled, decidedBy, trace };
}
