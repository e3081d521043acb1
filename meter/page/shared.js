// What the build took from the Python package: see meter/shared.py.

export async function download(name) {
  const response = await fetch(new URL(name, import.meta.url));
  if (!response.ok) throw new Error(`${name} gave status ${response.status}`);
  return response;
}

export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

const shared = await (await download("shared.json")).json();

export const { settings, ladder, otherwise, limits, gap, lookUps, chances } = shared;
export const patterns = mapValues(shared.patterns, (source) => new RegExp(source, "gv"));
export const words = mapValues(shared.words, (list) => new Set(list));
