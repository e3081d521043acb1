// lag_router/_scoring/conversation_model.py: runs the model, and says what it saw.

import * as ort from "./onnxruntime/ort.wasm.bundle.min.mjs";
import { download, python, settings } from "./shared.js";
import { inAnotherScript, length, split, sum, trimmed } from "./text.js";
import { layOut, piece } from "./windows.js";

const { SCRIPTS, LEANS_AT, BORROWED_AT, UNKNOWN_AT, FEWEST_BORROWED } = python.conversation_model;

ort.env.wasm.numThreads = 1; // more would need special headers from the server
ort.env.wasm.proxy = true; // in a worker, so that the page answers while the model runs
const model = await download("model.onnx");
const session = await ort.InferenceSession.create(await model.arrayBuffer());

const logistic = (z) => 1 / (1 + Math.exp(-z));
const tensor = (numbers) => new ort.Tensor("int64", numbers.map(BigInt), [1, numbers.length]);

/** A long message takes many windows, so the `signal` can call it off between two of them. */
export async function read(text, turns, signal) {
  const layout = layOut(text, turns);
  const outputs = [];
  for (const { ids, segments } of layout.windows) {
    signal?.throwIfAborted();
    outputs.push(await session.run({ ids: tensor(ids), segments: tensor(segments) }));
  }
  const [, scope, ...logits] = pooled(outputs, "scores");
  const [difficulty, leans, answers, accepts] = logits.splice(-4);
  const steps = logits.map(logistic);
  const ambiguity = steps.pop();
  // Each step is P(n > k | n > k - 1), and the expected look-ups are Σ P(n > k).
  const depth = steps.reduceRight((rest, step) => step * (1 + rest), 0);
  const relation = turns.length && leans > LEANS_AT ? relationOf(answers, accepts) : null;
  return {
    signals: { scope, depth, ambiguity },
    odds: { unclear: ambiguity, searches: steps[0], searchesAgain: steps[1] },
    difficulty: logistic(difficulty),
    language: languageOf(text, pooled(outputs, "languages")),
    truncated: length(text) >= python.text.MAX_CHARACTERS,
    relation,
    borrowed: relation ? borrowed(layout.turns, outputs[0].picks.data) : [],
    tokens: layout.message.map(piece),
  };
}

/** Each window counts by the weight that the model gives it. */
function pooled(outputs, name) {
  const weights = outputs.map(({ scores }) => scores.data[0]);
  const shares = weights.map((weight) => 1 / sum(weights.map((other) => Math.exp(other - weight))));
  const rows = outputs.map((output) => output[name].data);
  return Array.from(rows[0], (_, column) => sum(rows.map((row, at) => row[column] * shares[at])));
}

function languageOf(text, chances) {
  const other = chances.pop();
  if (other > UNKNOWN_AT || inAnotherScript(text, SCRIPTS)) return null;
  return settings.languages[chances.indexOf(Math.max(...chances))];
}

function relationOf(answers, accepts) {
  if (Math.max(answers, accepts) < 0) return "follow_up";
  return answers > accepts ? "clarified" : "accepted_offer";
}

/** The picked words, oldest first. A message that leans always gets the likeliest few. */
function borrowed(turns, picks) {
  const pick = ({ place, ids }) => Math.max(-99, ...picks.slice(place, place + ids.length));
  const best = turns.flat().map(pick).sort((a, b) => a - b).slice(-FEWEST_BORROWED);
  const bar = best.at(-1) < BORROWED_AT ? best[0] : BORROWED_AT;
  const spelt = (word) => (pick(word) < bar ? " " : word.joinsOn ? word.text : ` ${word.text}`);
  return turns.flatMap((words) => split(words.map(spelt).join("")).map(trimmed).filter(Boolean));
}
