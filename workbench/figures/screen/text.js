// Coloured words that wrap to the width of the frame. Pointing at one gives its value.
main.className = "texts";
main.style.setProperty("--columns", data.columns);
const ruler = add(document.body, "div");
const tip = Object.assign(add(document.body, "div", "tip"), { hidden: true });

function tell(word, value) {
  tip.replaceChildren();
  add(tip, "bdi", "", word.textContent);
  tip.append(`: ${String(Number(value.toPrecision(4))).replace("-", "−")}`);
  Object.assign(tip, { hidden: false }).style.left = "0";
  const { left, width, top, bottom } = word.getBoundingClientRect();
  const room = document.documentElement.clientWidth - tip.offsetWidth;
  tip.style.left = `${Math.max(0, Math.min(left + (width - tip.offsetWidth) / 2, room))}px`;
  tip.style.top = `${top > tip.offsetHeight + 3 ? top - tip.offsetHeight - 3 : bottom + 3}px`;
}

function addKey(parent, key) {
  if (!key) return;
  const box = add(parent, "div", "key");
  add(box, "div", "bar").style.background = `linear-gradient(to right, ${key.ramp})`;
  const ticks = add(box, "div", "ticks");
  for (const [share, label] of key.ticks) add(ticks, "span", "", label).style.left = `${100 * share}%`;
  add(box, "div", "", key.title);
}

let read = 0;
const texts = data.texts.map((text, index) => {
  const section = add(main, "section", text.fromRight ? "from-right" : "");
  if (text.title) add(add(section, "div", "heading"), "bdi", "", text.title);
  const box = add(section, "div");
  const words = data.words[index].map((label, position) => {
    const value = values[read++];
    const word = add(box, "span", "word", label);
    [word.style.background, word.style.color] = text.colours[position];
    if (Number.isNaN(value)) return word;
    word.tabIndex = 0;
    for (const event of ["pointerenter", "focus"]) word.addEventListener(event, () => tell(word, value));
    for (const event of ["pointerleave", "blur"]) word.addEventListener(event, () => (tip.hidden = true));
    return word;
  });
  addKey(section, text.key);
  if (text.note) add(section, "p", "note", text.note);
  return { box, words, places: text.places };
});
addKey(main, data.key);

// As `flow` in direction.py: lines are filled in the order of reading, and then each is set by the words' places.
function flow() {
  const GAP = 3;
  const widthOf = (element) => element.getBoundingClientRect().width;
  const measured = texts.map(({ box, words }) => [widthOf(box), words.map(widthOf)]);
  texts.forEach(({ box, words, places }, index) => {
    const [room, widths] = measured[index];
    const lines = [[]];
    let used = 0;
    widths.forEach((width, position) => {
      if (used && used + width > room) {
        lines.push([]);
        used = 0;
      }
      lines.at(-1).push(position);
      used += width + GAP;
    });
    box.replaceChildren();
    for (const line of lines) {
      add(box, "div", "line").append(...line.sort((a, b) => places[a] - places[b]).map((at) => words[at]));
    }
  });
}

flow();
new ResizeObserver(flow).observe(ruler); // it has no height, so a change in the number of lines does not call again
