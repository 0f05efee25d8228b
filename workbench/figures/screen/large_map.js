// A heatmap with too many cells to label: the whole of it, and beside it the labelled cells around the pointer.
const REACH = 5;
const [low, high] = data.limits;
const stops = data.ramp.map(channels);

function colourOf(value) {
  if (Number.isNaN(value)) return channels(data.blank);
  const place = Math.min(Math.max((value - low) / (high - low), 0), 1) * (stops.length - 1);
  const before = Math.min(Math.floor(place), stops.length - 2);
  return stops[before].map((channel, i) => Math.round(channel + (stops[before + 1][i] - channel) * (place - before)));
}

main.className = "large-map";
const figure = add(main, "figure");
add(figure, "div", "upright", data.headings[0]);
const frame = add(figure, "div", "frame");
const canvas = Object.assign(add(frame, "canvas"), { width: columnCount, height: rowCount });
for (const divider of data.dividers) {
  for (const [name, count] of [["across", rowCount], ["down", columnCount]]) {
    if (0 < divider && divider < count) add(frame, "div", `divider ${name}`).style.setProperty("--at", divider / count);
  }
}
add(figure, "div");
add(figure, "div", "", data.headings[1]);
// A whole number of pixels for each cell, so that none is skipped. A frame too narrow for that blends them.
function fit() {
  const room = Math.max(Math.min(640, innerWidth - 30), 100);
  const isSqueezed = room < Math.min(columnCount, 640);
  const side = (count) => (isSqueezed ? (count * room) / columnCount : count * Math.max(1, Math.floor(room / count)));
  Object.assign(canvas.style, { width: `${side(columnCount)}px`, height: `${side(rowCount)}px` });
  canvas.style.imageRendering = isSqueezed ? "auto" : "";
}
fit();
addEventListener("resize", fit);
const image = new ImageData(columnCount, rowCount);
values.forEach((value, index) => image.data.set([...colourOf(value), 255], 4 * index));
canvas.getContext("2d").putImageData(image, 0, 0);

const aside = add(main, "aside");
const table = add(aside, "table");
const reading = add(aside, "p");
add(aside, "div", "bar").style.background = `linear-gradient(to right, ${data.ramp})`;
const ends = add(aside, "div", "ends");
for (const text of [low.toPrecision(2), data.valueTitle, high.toPrecision(2)]) add(ends, "span", "", text);

function around(position, count) {
  const length = Math.min(2 * REACH + 1, count);
  const first = Math.min(Math.max(position - REACH, 0), count - length);
  return Array.from({ length }, (_, offset) => first + offset);
}

function magnify(row, column) {
  table.replaceChildren();
  const columns = around(column, columnCount);
  const header = add(table, "tr");
  add(header, "th");
  for (const c of columns) add(add(header, "th"), "div", "upright", data.words[1][c]);
  for (const r of around(row, rowCount)) {
    const line = add(table, "tr");
    add(line, "th", "", data.words[0][r]);
    for (const c of columns) {
      const cell = add(line, "td", r === row && c === column ? "chosen" : "");
      cell.style.background = `rgb(${colourOf(values[r * columnCount + c])})`;
    }
  }
  const value = values[row * columnCount + column].toPrecision(3);
  // Words repeat, so the row is told too: as one of this map's, which may show only some of the tokens.
  const place = `row ${row + 1} of ${rowCount}, column ${column + 1} of ${columnCount}`;
  const [down, across] = [row, column].map((at, side) => `${data.headings[side]} “${data.words[side][at]}”`);
  reading.textContent = `${down}, ${across}: ${value}\n(${place})`;
}

canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
  const cell = (share, count) => Math.min(Math.max(Math.floor(share * count), 0), count - 1);
  magnify(cell(offsetY / canvas.clientHeight, rowCount), cell(offsetX / canvas.clientWidth, columnCount));
});
magnify(0, 0);
