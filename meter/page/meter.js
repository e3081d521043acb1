// Decides again whenever a box changes.

import { setAside, textOf } from "./pastes.js";

const main = document.querySelector("main");
const [user, assistant, message] = document.querySelectorAll("textarea");

// Imported late, so that a failure shows on the page.
const loading = Promise.all([import("./policy.js"), import("./view.js")]);
let latest = new AbortController();
let queue = Promise.resolve();

/** One run at a time, and a newer one calls off those before it. */
function update() {
  latest.abort();
  const { signal } = (latest = new AbortController());
  main.ariaBusy = true;
  queue = queue.then(async () => {
    await run(signal).catch((error) => signal.aborted || fail(error));
    main.ariaBusy = signal.aborted;
  });
}

async function run(signal) {
  const [{ decide }, { show }] = await loading;
  signal.throwIfAborted();
  const earlier = { user: textOf(user), assistant: textOf(assistant) };
  show(message.value.trim() ? await decide(textOf(message), earlier, signal) : null);
}

function fail(error) {
  delete document.body.dataset.route;
  document.querySelector("#route").textContent = "stopped";
  document.querySelector("#reason").textContent =
    `The model can't run here (${error.message}). Reload, in a browser from 2024 or later.`;
}

main.addEventListener("beforeinput", setAside);
main.addEventListener("input", update);
for (const example of document.querySelectorAll("#examples button")) {
  example.addEventListener("click", () => {
    user.value = example.dataset.user ?? "";
    assistant.value = example.dataset.assistant ?? "";
    message.value = example.textContent.trim();
    update();
  });
}
update();
