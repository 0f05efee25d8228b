// Two columns of words. Pointing at one redraws only its own links, so it is instant at any length.
const MOST_LINES = 4000;
const FAINTEST = 0.01;
const height = Math.max(rowCount, columnCount) * data.pitch;
const signed = values.some((value) => value < 0);
const strength = (index) => Math.min(Math.abs(values[index]) / data.peak, 1) || 0;
const printed = (value) => (data.peak < 0.5 ? value.toPrecision(2) : value.toFixed(2));
let held = null;

function addColumn(side) {
  const column = add(main, "div", `side-${side}`);
  column.addEventListener("pointerleave", () => show(held));
  return data.words[side].map((text, position) => {
    const word = add(column, "div", "word", text);
    word.tabIndex = 0;
    word.title = text; // a narrow frame may cut it short
    word.style.height = word.style.lineHeight = `${data.pitch}px`;
    for (const event of ["pointerenter", "focus"]) word.addEventListener(event, () => show({ side, position }));
    word.addEventListener("click", () => {
      held = held?.side === side && held.position === position ? null : { side, position };
    });
    return word;
  });
}

main.className = "lines";
const largest = values.reduce((most, value) => Math.max(most, Math.abs(value) || 0), 0);
const digits = signed + Math.max(printed(largest).length, printed(FAINTEST * data.peak).length);
main.style.setProperty("--weight", `${7 * digits + 6}px`);
[data.headings[0], "", data.headings[1]].forEach((text, index) => add(main, "div", `heading side-${index}`, text));
const words = [addColumn(0)];
const canvas = add(main, "canvas");
words.push(addColumn(1));
canvas.style.height = `${height}px`;

const linksOf = ({ side, position }) =>
  words[1 - side].map((_, other) => (side ? other * columnCount + position : position * columnCount + other));
const isHighlighted = (index) => data.highlight.includes(Math.floor(index / columnCount));

let overview = [];
for (let index = 0; index < values.length; index++) if (strength(index) >= FAINTEST) overview.push(index);
if (overview.length > MOST_LINES) {
  const rank = Float32Array.from(values, (_, index) => strength(index) + isHighlighted(index));
  overview = overview.sort((a, b) => rank[a] - rank[b]).slice(-MOST_LINES);
  document.querySelector("p.note").textContent += ` The overview has the ${MOST_LINES} strongest.`;
}

function newLayer(target) {
  // Browsers refuse a canvas with a side beyond 16,384 pixels.
  const density = Math.min(window.devicePixelRatio, 16000 / height);
  target.width = Math.max(1, canvas.clientWidth * density);
  target.height = height * density;
  const pen = target.getContext("2d");
  pen.scale(density, density);
  pen.lineWidth = 2;
  return pen;
}

function drawLinks(pen, links, isAccented, fade, full = 1) {
  const width = canvas.clientWidth;
  for (const index of links) {
    if (strength(index) <= FAINTEST * full / 2) continue;
    pen.strokeStyle = (signed ? values[index] > 0 : isAccented(index)) ? data.accent : data.link;
    pen.globalAlpha = (strength(index) / full) * (isAccented(index) ? 1 : fade);
    pen.beginPath();
    pen.moveTo(0, (Math.floor(index / columnCount) + 0.5) * data.pitch);
    pen.lineTo(width, ((index % columnCount) + 0.5) * data.pitch);
    pen.stroke();
  }
}

const overviewLayer = document.createElement("canvas");
let pen = null;
let marked = [];

function show(focus) {
  if (!pen) return;
  for (const word of marked) {
    word.classList.remove("chosen");
    word.style.background = "";
    delete word.dataset.weight;
  }
  marked = focus ? [words[focus.side][focus.position]] : data.highlight.map((position) => words[0][position]);
  for (const word of marked) word.classList.add("chosen");
  pen.clearRect(0, 0, canvas.clientWidth, height);
  pen.globalAlpha = 1;
  if (!focus) return pen.drawImage(overviewLayer, 0, 0, canvas.clientWidth, height);
  const links = linksOf(focus);
  // The weights are printed, so the word's own strongest link can be drawn at full strength.
  drawLinks(pen, links, () => true, 1, Math.max(...links.map(strength)));
  links.forEach((index, other) => {
    if (strength(index) < FAINTEST) return;
    const word = words[1 - focus.side][other];
    word.style.background = `rgba(${channels(values[index] < 0 ? data.link : data.accent)}, ${0.6 * strength(index)})`;
    word.dataset.weight = printed(values[index]);
    marked.push(word);
  });
}

new ResizeObserver(() => {
  drawLinks(newLayer(overviewLayer), overview, isHighlighted, data.highlight.length ? 0.3 : 1);
  pen = newLayer(canvas);
  show(held);
}).observe(canvas);
