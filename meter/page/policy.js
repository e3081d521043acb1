// lag_router/_routing/policy.py, for one message with no history and the shipped settings.

import { score } from "./scorer.js";
import { limits, settings } from "./shared.js";
import { clip, isBlank, isSmallTalk } from "./wording.js";

const { tau, clarifyAt, directBelow } = settings;
const short = (number) => number.toFixed(2);

/** The first line that applies decides. There is no trace where the model was skipped. */
export async function decide(message) {
  const text = clip(message, limits.message);
  if (isBlank(text)) return { route: "clarify", reason: "The message has no text." };
  if (isSmallTalk(text)) {
    return { route: "direct", reason: "It is small talk, or about the assistant." };
  }

  const trace = await score(text);
  const { depth, ambiguity } = trace.raw;
  const load = trace.complexity.total;
  const to = (route, reason, decidedBy) => ({ route, reason, decidedBy, trace });

  if (trace.flags.includes("unknown_language")) {
    const cause = "The model doesn't know this language";
    return load > tau
      ? to("decompose", `${cause}, and the wording suggests several look-ups.`, "total")
      : to("retrieve", `${cause}, so one look-up is the safe choice.`, "total");
  }
  if (ambiguity >= clarifyAt) {
    const reason = `It is too unclear to search for (ambiguity ${short(ambiguity)}).`;
    return to("clarify", reason, "ambiguity");
  }
  if (depth < directBelow) {
    return to("direct", `It needs no look-up (depth ${short(depth)}).`, "depth");
  }
  return load > tau
    ? to("decompose", `It needs several look-ups (load ${short(load)} > τ ${short(tau)}).`, "total")
    : to("retrieve", `One look-up should meet it (load ${short(load)} ≤ τ ${short(tau)}).`, "total");
}
