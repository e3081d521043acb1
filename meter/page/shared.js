// What the build took from the Python package: see meter/shared.py.

export async function download(name) {
  const response = await fetch(new URL(name, import.meta.url));
  if (!response.ok) throw new Error(`${name} gave status ${response.status}`);
  return response;
}

/** A pattern with Python's methods, so that the scripts read as the package does. */
function compile(source) {
  const [first, every] = [new RegExp(source, "v"), new RegExp(source, "gv")];
  const [opening, whole] = [new RegExp(`^(?:${source})`, "v"), new RegExp(`^(?:${source})$`, "v")];
  const filled = new RegExp(`(?:${source})?`, "yv"); // an optional group refuses an empty match
  return {
    search: (text) => first.exec(text),
    match: (text) => opening.exec(text),
    fullmatch: (text) => whole.exec(text),
    finditer: (text) => [...text.matchAll(every)],
    findall: (text) => text.match(every) ?? [],
    split: (text) => split(text, every, filled),
    sub: (replacement, text) => text.replace(every, replacement),
  };
}

/** Python cuts at an empty match, and then also at a longer one from the same place. */
function split(text, every, filled) {
  const parts = [];
  let start = 0;
  for (const { 0: whole, 1: group, index } of text.matchAll(every)) {
    if (index < start) continue;
    parts.push(text.slice(start, index));
    if (group !== undefined) parts.push(group);
    filled.lastIndex = index;
    const longer = whole ? "" : filled.exec(text)[0];
    if (longer) parts.push("");
    start = index + (whole || longer).length;
  }
  return [...parts, text.slice(start)];
}

const json = await (await download("shared.json")).text();

export const { settings, ladder, reasons, python } = JSON.parse(json, (_, value) =>
  value?.pattern ? compile(value.pattern) : value,
);
