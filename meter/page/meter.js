// Scores the message whenever it changes.

const main = document.querySelector("main");
const message = document.querySelector("#message");

function fail(error) {
  delete document.body.dataset.route;
  document.querySelector("#route").textContent = "stopped";
  document.querySelector("#reason").textContent =
    `The model can't run here (${error.message}). Reload, in a browser from 2024 or later.`;
  main.ariaBusy = false;
}

// Imported late, so that a failure shows on the page.
const loading = Promise.all([import("./policy.js"), import("./view.js")]);

/** One run at a time, and the last one is always of the latest text. */
async function update() {
  if (main.ariaBusy === "true") return;
  main.ariaBusy = true;
  const [{ decide }, { show }] = await loading;
  for (let text; text !== message.value; ) {
    text = message.value;
    show(await decide(text));
  }
  main.ariaBusy = false;
}

message.addEventListener("input", () => update().catch(fail));
for (const chip of document.querySelectorAll("#examples button")) {
  chip.addEventListener("click", () => {
    message.value = chip.textContent;
    update().catch(fail);
  });
}
update().catch(fail);
