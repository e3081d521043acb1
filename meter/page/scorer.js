// The shipped model, as lag_router/_scoring runs it.

import * as ort from "./onnxruntime/ort.wasm.bundle.min.mjs";
import { Tokenizer } from "./tokenizers/tokenizers.min.mjs";
import { download, limits, mapValues, settings } from "./shared.js";
import { clip, findCues, guess, inAnotherScript } from "./wording.js";

const RARE_CJK = /[\u{20000}-\u{2a6df}\u{2a700}-\u{2b81f}\u{2b920}-\u{2ceaf}\u{2f800}-\u{2fa1f}]/gu;

ort.env.wasm.numThreads = 1; // more would need special headers from the server
const [tokenizer, session] = await Promise.all([
  download("tokenizer.json").then(async (file) => new Tokenizer(await file.json(), {})),
  download("model.onnx").then(async (file) => ort.InferenceSession.create(await file.arrayBuffer())),
]);

const logistic = (z) => 1 / (1 + Math.exp(-z));

await score("A first run is slow, and would spoil the time that the page shows.");

export async function score(message) {
  const started = performance.now();
  const text = clip(message, limits.scored);
  const { tokens, truncated } = tokenize(text);
  const { foreign, ...signals } = await predict(tokens);
  const cues = [...findCues(text)];
  const isGuess = foreign > 0.5 || inAnotherScript(text);
  const raw = isGuess ? guess(cues) : signals;
  const sigma = mapValues(settings.sigma, ({ p01, p99 }, signal) =>
    Math.min(Math.max((raw[signal] - p01) / (p99 - p01), 0), 1),
  );
  const weighted = mapValues(sigma, (value, signal) => settings.weights[signal] * value);
  const total = weighted.scope + weighted.depth + weighted.ambiguity;
  const flags = [truncated && "truncated", isGuess && "unknown_language"].filter(Boolean);
  const ms = performance.now() - started;
  return { raw, sigma, complexity: { ...weighted, total }, flags, tokens, cues, ms };
}

function tokenize(text) {
  // Python's tokenizer parts rare CJK characters too, and lower-cases a final Σ like any other.
  const prepared = text.replace(/[?!. ]+$/, "").replace(RARE_CJK, " $& ").replaceAll("Σ", "σ");
  const tokens = tokenizer.tokenize(prepared);
  const dropped = Math.max(tokens.length - limits.headTokens - limits.tailTokens, 0);
  tokens.splice(limits.headTokens, dropped);
  return { tokens, truncated: dropped > 0 || [...text].length >= limits.scored };
}

async function predict(tokens) {
  const ids = ["[CLS]", ...tokens, "[SEP]"].map((token) => BigInt(tokenizer.token_to_id(token)));
  const { scores } = await session.run({ ids: new ort.Tensor("int64", ids, [1, ids.length]) });
  const [scope, ...logits] = scores.data;
  const steps = logits.map(logistic);
  const [ambiguity, foreign] = steps.splice(-2);
  // Each step is P(n > k | n > k - 1), and the expected look-ups are Σ P(n > k).
  const depth = steps.reduceRight((rest, step) => step * (1 + rest), 0);
  return { scope, depth, ambiguity, foreign };
}
