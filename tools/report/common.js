// What the page's parts share. Text reaches the page only through make() and textContent, so a
// name from the run is never read as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const facts = JSON.parse(byId("facts").textContent);

// make("td.number", child...), where a child is a node or a string, or false to leave it out.
function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.filter(Boolean));
  return node;
}

// A browser would break "ranks 1-3" or "my-app+0x10" at the hyphen.
function makeProse(text) {
  return make("span", ...text.split(/(\S+-\S+)/).map((part, i) => (i % 2 ? make("span.word", part) : part)));
}

function makeButton(label, action) {
  const button = make("button", label);
  button.addEventListener("click", action);
  return button;
}

// A cell is a node, a string, or a number to be set flush right.
function makeTable(headings, rows) {
  const cell = (tag, content, sample) =>
    make(typeof sample === "number" ? `${tag}.number` : tag,
         typeof content === "number" ? formatCount(content) : content);
  return make("table",
    headings && make("tr", ...headings.map((heading, i) => cell("th", heading, rows[0][i]))),
    ...rows.map((row) => make("tr", ...row.map((content) => cell("td", content, content)))));
}

// Makes the buttons a choice of one, and chooses the first.
function makeSwitch(actions) {
  const choose = (chosen) => {
    for (const id in actions) byId(id).setAttribute("aria-pressed", id === chosen);
    actions[chosen]();
  };
  for (const id in actions) byId(id).addEventListener("click", () => choose(id));
  choose(Object.keys(actions)[0]);
}

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const formatCount = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const withoutFolders = (path) => path.slice(path.lastIndexOf("/") + 1);

function formatScaled(amount, base, units) {
  let unit = 0;
  for (; amount >= base && unit < units.length - 1; unit++) amount /= base;
  return `${+amount.toFixed(amount < 100 ? 1 : 0)}${units[unit]}`;
}

const formatBytes = (bytes) => formatScaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
const formatDuration = (time) => formatScaled(time, 1000, [" ns", " µs", " ms", " s"]);

// Seconds, with enough digits to tell apart times that are `step` nanoseconds apart.
function formatTime(time, step) {
  return `${(time / 1e9).toFixed(clamp(9 - Math.floor(Math.log10(step)), 0, 9))} s`;
}

// Shows lines of text beside the pointer. Without any, it hides the tip.
function showTip(event, lines) {
  const tip = byId("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.replaceChildren(...lines.map((line) => make("div", line)));
  tip.style.left = tip.style.top = 0;
  const { width, height } = tip.getBoundingClientRect();
  const below = event.clientY + 18 + height < innerHeight;
  tip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - width - 20)}px`;
  tip.style.top = `${below ? event.clientY + 18 : Math.max(0, event.clientY - height - 12)}px`;
}

// Clears a canvas and sizes it in CSS pixels. The pen's colour(NAME) reads the style sheet.
function preparePen(canvas, width, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const colours = {};
  pen.colour = (name) => (colours[name] ??= style.getPropertyValue(`--${name}`));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${style.fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

// A canvas is printed as it was last drawn, so the page takes the light colours beforehand.
function redrawOnChange(draw) {
  for (const type of ["beforeprint", "afterprint"]) {
    addEventListener(type, () => {
      document.documentElement.classList.toggle("printing", type === "beforeprint");
      draw();
    });
  }
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}
