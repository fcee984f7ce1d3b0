// The traffic matrix: senders down, receivers across, shaded on a logarithmic scale from the least
// busy pair to the busiest.
"use strict";

const MATRIX_MARGIN = 52;
const SCALE_HEIGHT = 40;
const PALEST = 0.14;

class Traffic {
  #canvas = byId("matrix");

  constructor(source) {
    this.source = source;
    this.#canvas.hidden = byId("by-messages").parentElement.hidden = !facts.run.messages;
    makeSwitch({ "by-messages": () => this.#show("messages"), "by-bytes": () => this.#show("bytes") });
    for (const type of ["pointermove", "click"])
      this.#canvas.addEventListener(type, (event) => showTip(event, this.#describe(event)));
    this.#canvas.addEventListener("pointerleave", () => showTip());
    redrawOnChange(() => this.#draw());
  }

  #show(measure) {
    this.measure = measure;
    this.#draw();
    this.#listBusiest();
  }

  #ranks(index) {
    const first = index * this.source.block;
    const last = Math.min(first + this.source.block, facts.run.size) - 1;
    return first === last ? `rank ${first}` : `ranks ${first}-${last}`;
  }

  #describe(event) {
    const { side, messages, bytes } = this.source;
    const [to, from] = [event.offsetX, event.offsetY].map(
      (pixel) => Math.floor((pixel - MATRIX_MARGIN) / this.cell));
    if (Math.min(from, to) < 0 || Math.max(from, to) >= side) return undefined;
    const at = from * side + to;
    return [`${this.#ranks(from)} to ${this.#ranks(to)}`,
            `${counted(messages[at], "message")}, ${formatBytes(bytes[at])}`];
  }

  #listBusiest() {
    const { side, messages, bytes, [this.measure]: amounts } = this.source;
    const used = [...messages.keys()].filter((at) => messages[at]);
    const rows = used.sort((a, b) => amounts[b] - amounts[a]).slice(0, 8).map((at) =>
      [this.#ranks(Math.floor(at / side)), this.#ranks(at % side), messages[at], bytes[at]]);
    const total = bytes.reduce((sum, amount) => sum + amount, 0);
    byId("busiest").replaceChildren(make("div",
      make("p", facts.run.messages
        ? `${counted(facts.run.messages, "point-to-point message")}, ${formatBytes(total)}.`
        : "No point-to-point messages."),
      make("p.note", "Collectives are not counted."),
      rows.length && make("h3", "Busiest pairs"),
      rows.length && makeTable(["From", "To", "Messages", "Bytes"], rows)));
  }

  #draw() {
    const { side } = this.source;
    const room = Math.min(640, this.#canvas.parentElement.clientWidth - MATRIX_MARGIN);
    this.cell = clamp(Math.floor(room / side), 2, 58);
    const size = MATRIX_MARGIN + this.cell * side;
    this.#canvas.style.width = `${size}px`;
    const pen = preparePen(this.#canvas, size, size + SCALE_HEIGHT);
    const used = this.source[this.measure].filter((_, at) => this.source.messages[at]);
    [this.least, this.most] = [Math.min(...used), Math.max(...used)];
    pen.textAlign = "center";
    this.#drawAxes(pen, size);
    this.#drawCells(pen);
    if (used.length) this.#drawScale(pen, size);
  }

  heat(amount) {
    const range = Math.log1p(this.most) - Math.log1p(this.least);
    return range ? PALEST + ((1 - PALEST) * (Math.log1p(amount) - Math.log1p(this.least))) / range : 0.6;
  }

  #label(amount) {
    return this.measure === "bytes" ? formatBytes(amount)
      : formatScaled(amount, 1000, ["", "k", "M", "G"]);
  }

  #drawScale(pen, size) {
    const [top, steps] = [size + 10, this.least === this.most ? 1 : 8];
    const width = size - MATRIX_MARGIN - 1;
    pen.fillStyle = pen.colour("heat");
    for (let step = 0; step < steps; step++) {
      pen.globalAlpha = steps > 1 ? PALEST + ((1 - PALEST) * step) / (steps - 1) : this.heat(0);
      pen.fillRect(MATRIX_MARGIN + (width * step) / steps, top, width / steps, 10);
    }
    pen.globalAlpha = 1;
    pen.fillStyle = pen.colour("faint");
    const middle = Math.round(Math.expm1((Math.log1p(this.least) + Math.log1p(this.most)) / 2));
    const ticks = steps > 1 ? [[this.least, "left", 0], [this.most, "right", 1]] : [];
    if (steps === 1 || (width > 150 && middle > this.least && middle < this.most))
      ticks.push([middle, "center", 0.5]);
    for (const [amount, alignment, share] of ticks) {
      pen.textAlign = alignment;
      pen.fillText(this.#label(amount), MATRIX_MARGIN + width * share, top + 20);
    }
  }

  #drawAxes(pen, size) {
    const { side, block } = this.source;
    const middle = (MATRIX_MARGIN + size) / 2;
    const step = 2 ** Math.max(0, Math.ceil(Math.log2(30 / this.cell)));
    pen.fillStyle = pen.colour("faint");
    for (let index = 0; index < side; index += step) {
      const at = MATRIX_MARGIN + (index + 0.5) * this.cell;
      const last = size - pen.measureText(index * block).width / 2;
      pen.fillText(index * block, Math.min(at, last), MATRIX_MARGIN - 12);
      pen.fillText(index * block, MATRIX_MARGIN - 17, at);
    }
    pen.fillText("to rank", middle, MATRIX_MARGIN - 32);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText("from rank", -middle, 9);
    pen.restore();
  }

  #drawCells(pen) {
    const { side, messages, [this.measure]: amounts } = this.source;
    const size = this.cell - (this.cell > 5 ? 1 : 0);
    amounts.forEach((amount, at) => {
      const x = MATRIX_MARGIN + (at % side) * this.cell;
      const y = MATRIX_MARGIN + Math.floor(at / side) * this.cell;
      const heat = this.heat(amount);
      pen.fillStyle = pen.colour(messages[at] ? "heat" : "stripe");
      pen.globalAlpha = messages[at] ? heat : 1;
      pen.fillRect(x, y, size, size);
      pen.globalAlpha = 1;
      if (!messages[at] || this.cell < 36) return;
      pen.fillStyle = pen.colour(heat > 0.65 ? "card" : "text");
      pen.fillText(this.#label(amount), x + size / 2, y + size / 2, size - 4);
    });
  }
}
