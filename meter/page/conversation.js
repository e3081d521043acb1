// lag_router/_routing/conversation.py: a message and one earlier exchange, checked and read.

import { python } from "./shared.js";
import { after, clip, length, lstrip } from "./text.js";
import { ownWords } from "./wrappers.js";

const { MAX_CHARACTERS } = python.text;
const { MAX_WRAPPED, INVISIBLE, COMMAND } = python.conversation;
const { MARK, CLOSER_OF, FRAMING } = python.thinking;

/** `earlier` may hold what the `user` said, and what the `assistant` replied. */
export function readConversation(given, earlier) {
  const message = turn("user", given);
  const history = ["user", "assistant"]
    .filter((role) => earlier[role])
    .map((role) => turn(role, earlier[role]));
  const [previous, reply] = [turnOf("user", history), turnOf("assistant", history)];
  if (length(message.text) === MAX_CHARACTERS && !message.command) {
    // A context block can be far longer than a message.
    message.words = clip(ownWords(clip(given, MAX_WRAPPED)), MAX_CHARACTERS);
  }
  const mode = message.command ?? previous?.command;
  return { ...message, history, previous, reply: reply?.text ?? "", mode };
}

const turnOf = (role, history) => history.find((turn) => turn.role === role);

function turn(role, content) {
  let text = clip(role === "assistant" ? withoutThinking(content) : content, MAX_CHARACTERS);
  if (INVISIBLE.fullmatch(text)) text = "";
  const found = role === "user" ? COMMAND.match(text) : null;
  const command = found?.[1].toLowerCase();
  if (found) text = after(found) || `/${command}`;
  const isOnlyACommand = Boolean(found) && text === `/${command}`;
  return { role, text, words: ownWords(text), command, isOnlyACommand };
}

/** As lag_router/_thinking.py does for a whole reply. */
function withoutThinking(reply) {
  let [shown, thought, closer, inCode] = ["", "", null, false];
  for (const [at, part] of MARK.split(reply).entries()) {
    const mark = at % 2 ? part.toLowerCase() : null;
    if (closer) {
      thought += part;
      if (mark === closer || mark === FRAMING[0]) closer = null;
    } else if (!mark || inCode) {
      shown += shown ? part : lstrip(part);
      if (part.split("`").length % 2 === 0) inCode = !inCode;
    } else if (mark in CLOSER_OF) {
      [closer, thought] = [CLOSER_OF[mark], part];
    } else if (!FRAMING.includes(mark)) {
      shown = ""; // some servers drop the opening mark
    }
  }
  return closer && shown && !shown.endsWith("\n") ? shown + thought : shown;
}
