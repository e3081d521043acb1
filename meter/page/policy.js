// lag_router/_routing/analysis.py and policy.py, under the shipped settings.

import { readConversation } from "./conversation.js";
import { standingAlone } from "./query.js";
import { read } from "./scorer.js";
import { ladder, python, reasons, settings } from "./shared.js";
import { length, split, sum } from "./text.js";
import { asksForATool, isChat, pickedOption } from "./wording.js";

const { HISTORY_IN_VIEW, MOST_GUESSED } = python.analysis;
const TESTS = { ">=": (a, b) => a >= b, "<": (a, b) => a < b, ">": (a, b) => a > b };

/** The first line that applies decides. Only what the model measured has a `trace`. */
export async function decide(message, earlier = {}, signal = null) {
  const conversation = readConversation(message, earlier);
  const { words, mode } = conversation;
  const decision = {
    flags: [],
    query: standingAlone(words, []),
    confidence: null,
    ...(shortcut(conversation) ?? policy(await analyse(conversation, signal))),
  };
  const searches = ["retrieve", "decompose"].includes(decision.route);
  if (mode === "quick" && (searches || asksForATool(words))) decision.flags.push("escalated");
  return decision;
}

function shortcut({ text, words, reply, isOnlyACommand }) {
  if (isOnlyACommand) return { route: "direct", reason: reasons.command, flags: ["mode_set"] };
  if (!text) return { route: "clarify", reason: reasons.blank };
  if (isChat(words, reply)) return { route: "direct", reason: reasons.chat };
  return null;
}

async function analyse({ words, history, previous, reply }, signal) {
  const said = pickedOption(words, reply) ?? words;
  const turns = history
    .filter((turn) => turn.text && !previous?.isOnlyACommand)
    .map((turn) => ({ role: turn.role, text: turn.role === "user" ? turn.words : turn.text }));
  const reading = await read(said, turns, signal);

  let { relation, borrowed } = reading;
  if (!reading.language) {
    relation = previous && "follow_up";
    borrowed = split(previous?.words ?? "").slice(0, MOST_GUESSED);
  }
  if (said !== words) [relation, borrowed] = ["clarified", []]; // it picks an option
  const flags = [reading.truncated && "truncated", !reading.language && "unknown_language", relation];
  // Past this, the model reads too little of the history to say that a referent isn't there.
  const hasReferent = sum(history.map((turn) => length(turn.words))) > HISTORY_IN_VIEW;
  const isSettled = hasReferent || relation === "clarified";
  const asked = relation === "clarified" && previous?.words;
  const query = standingAlone(asked ? `${asked}\n${said}` : said, borrowed);
  return { ...reading, flags: flags.filter(Boolean), query, hasReferent, isSettled };
}

function policy(analysis) {
  const { signals, language, flags, query, hasReferent, isSettled } = analysis;
  if (!language) return { route: "retrieve", reason: reasons.unread, flags, query };

  const raw = hasReferent ? { ...signals, ambiguity: 0 } : signals;
  const parts = Object.entries(raw).map(([name, value]) => weigh(name, value));
  const load = sum(parts.map((part) => part.weighted));
  const values = { ...raw, load, tau: settings.limits.decompose };
  const rung = ladder
    .filter(({ route }) => !(isSettled && route === "clarify"))
    .find(({ route, reads, test }) => TESTS[test](values[reads], settings.limits[route]));
  const { route, reads, reason } = rung ?? { route: "retrieve", reason: reasons.otherwise };
  return {
    route,
    reason: reason.replace(/\{(\w+)\}/g, (_, name) => values[name].toFixed(2)),
    flags,
    query,
    confidence: chances(analysis)[route],
    trace: { ...analysis, parts, load, decidedBy: reads ?? "load" },
  };
}

function weigh(name, value) {
  const [{ p01, p99 }, weight] = [settings.sigma[name], settings.weights[name]];
  const sigma = Math.min(Math.max((value - p01) / (p99 - p01), 0), 1);
  return { name, value, sigma, weight, weighted: weight * sigma };
}

/** The probability that each route is the right one, given what is ruled out. */
function chances({ odds: { unclear, searches, searchesAgain }, isSettled }) {
  const clear = isSettled ? 1 : 1 - unclear;
  return {
    direct: clear * (1 - searches),
    retrieve: clear * searches * (1 - searchesAgain),
    decompose: clear * searches * searchesAgain,
    clarify: 1 - clear,
  };
}
