// Draws a decision. Everything is set as text, never as markup.

import { python, settings } from "./shared.js";
import { sum } from "./text.js";

const { sigma, weights, limits, languages } = settings;
const MOST_TOKENS = 60; // that are listed
const GAUGES = {
  scope: { max: Math.max(1, sigma.scope.p99), rule: "only adds to the load" },
  depth: { max: 4, mark: limits.direct, rule: `direct below ${limits.direct}` },
  ambiguity: { max: 1, mark: limits.clarify, rule: `clarify from ${limits.clarify}` },
  load: {
    max: Math.max(sum(Object.values(weights)), limits.decompose),
    mark: limits.decompose,
    rule: `decompose above τ\u00a0=\u00a0${limits.decompose}`,
  },
};
const mostRead = python.text.MAX_CHARACTERS.toLocaleString("en");
const WARNINGS = {
  truncated: `The model read only ${mostRead} characters, from both ends. The rest may need more.`,
  unknown_language: "The model can't read this, so the route is a fallback and nothing is measured.",
};
const FLAGS = {
  ...WARNINGS,
  follow_up: "It leans on the earlier exchange.",
  clarified: "It answers the assistant's question.",
  accepted_offer: "It says yes to the assistant's offer.",
  mode_set: "It is only a command.",
  escalated: "It is too much for the quick mode.",
};

const find = (selector) => document.querySelector(selector);
const percent = (chance) => `${Math.min(Math.round(chance * 100), 99)}%`;
const languageName = (code) => new Intl.DisplayNames("en", { type: "language" }).of(code);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

find("#languages").textContent = new Intl.ListFormat("en-GB").format(languages.map(languageName));
for (const [name, { max, mark }] of Object.entries(GAUGES)) {
  find(`#${name} h3`).after(find("#dial").content.cloneNode(true));
  const dial = Object.assign(find(`#${name} .dial`), { ariaLabel: name, ariaValueMax: max });
  if (mark === undefined) dial.querySelector(".mark").remove();
  else dial.style.setProperty("--mark", mark / max);
}

/** An empty box has no decision. */
export function show(decision) {
  const { route = "", reason = "Type a message, or pick an example.", trace } = decision ?? {};
  document.body.dataset.route = route;
  find("#route").textContent = route;
  find("#reason").textContent = reason;
  for (const item of find("#routes").children) item.ariaCurrent = item.dataset.route === route;
  showFlags(decision?.flags ?? []);

  find("#decision").hidden = !decision;
  if (decision) showDecision(decision);
  showGauges(trace);
  find("#unmeasured").hidden = Boolean(trace);
  find("#trace").hidden = !trace;
  if (trace) showTrace(trace);
}

function showFlags(flags) {
  const items = flags.map((flag) => element("li", element("code", flag), " ", FLAGS[flag]));
  find("#flags").replaceChildren(...items);
  find("#verdict").classList.toggle("doubtful", flags.some((flag) => flag in WARNINGS));
}

function showDecision({ query, confidence, flags }) {
  const part = flags.includes("truncated") ? "for the part read" : "that the route is right";
  find("#query").textContent = query;
  find("#confidence").textContent =
    confidence === null ? "none, since the model didn't decide" : `${percent(confidence)} ${part}`;
}

function showGauges(trace) {
  const values = { ...trace?.signals, load: trace?.load };
  if (trace?.hasReferent) delete values.ambiguity;
  for (const [name, { max, rule }] of Object.entries(GAUGES)) {
    const [dial, value] = [find(`#${name} .dial`), values[name]];
    dial.style.setProperty("--share", Math.min((value ?? 0) / max, 1));
    dial.ariaValueNow = value ?? 0;
    dial.ariaValueText = value?.toFixed(2) ?? "not measured";
    dial.querySelector("b").textContent = value?.toFixed(2) ?? "–";
    find(`#${name} .rule`).textContent = rule;
    find(`#${name}`).classList.toggle("decides", name === trace?.decidedBy);
  }
  if (trace?.isSettled) {
    find("#ambiguity .rule").textContent = trace.hasReferent
      ? "set aside: a long exchange may settle it"
      : "no clarify: it answers a question";
  }
}

function showTrace({ parts, load, hasReferent, language, difficulty, tokens }) {
  const rows = parts.map(({ name, value, sigma, weight, weighted }) => {
    const cells = [value, sigma, weight, weighted].map((number) => number.toFixed(2));
    if (hasReferent && name === "ambiguity") cells.fill("–", 0, 2);
    return element("tr", element("th", name), ...cells.map((cell) => element("td", cell)));
  });
  find("#signals").replaceChildren(...rows);
  find("#sum").textContent = load.toFixed(2);
  find("#language").textContent = languageName(language);
  find("#difficulty").textContent = `${percent(difficulty)} chance that a small LLM fails at it`;

  const listed = tokens.slice(0, MOST_TOKENS).map((token) => element("code", token));
  const more = tokens.length - listed.length;
  find("#tokens").replaceChildren(...listed, more ? `and ${more} more` : "");
}
