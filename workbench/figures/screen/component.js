"use strict";
// What our small components share. Text reaches the page through textContent only, so it stays literal.
const data = JSON.parse(document.getElementById("data").textContent);
const values = new Float32Array(Uint8Array.from(atob(data.values), (byte) => byte.charCodeAt(0)).buffer);
const [rowCount, columnCount] = data.words.map((side) => side.length);

function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function channels(colour) {
  return [1, 3, 5].map((start) => parseInt(colour.slice(start, start + 2), 16));
}

add(document.body, "h1", "", data.title);
const main = add(document.body, "main");
add(document.body, "p", "note", data.note);
