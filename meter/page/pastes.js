// A browser takes many seconds to lay out a huge text, so a short label stands for it in the box.

const LONGEST_SHOWN = 5000;
const pastes = new Map();

/** For `beforeinput`, which comes before text is pasted or dropped. */
export function setAside(event) {
  const { target: box, data } = event;
  if (!data || data.length <= LONGEST_SHOWN) return;
  event.preventDefault();
  const label = `⟦long paste ${pastes.size + 1}⟧`;
  pastes.set(label, data.replace(/\r\n?/g, "\n")); // as a box would hold it
  box.setRangeText(label, box.selectionStart, box.selectionEnd, "end");
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

export const textOf = (box) =>
  box.value.replace(/⟦[^⟦⟧]*⟧/g, (label) => pastes.get(label) ?? label);
