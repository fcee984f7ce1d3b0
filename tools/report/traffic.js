// The traffic matrix: senders down, receivers across, shaded on a logarithmic scale.
"use strict";

const MATRIX_MARGIN = 52;

class Traffic {
  #canvas = byId("matrix");

  constructor(source) {
    this.source = source;
    makeSwitch({ "by-messages": () => this.#show("messages"), "by-bytes": () => this.#show("bytes") });
    this.#canvas.addEventListener("pointermove", (event) => showTip(event, this.#describe(event)));
    this.#canvas.addEventListener("pointerleave", (event) => showTip(event));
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
      make("p", `${counted(facts.run.messages, "point-to-point message")}, ${formatBytes(total)}.`),
      make("p.note", "Collectives are not counted. The shading is logarithmic."),
      rows.length && make("h3", "Busiest pairs"),
      rows.length && makeTable(["From", "To", "Messages", "Bytes"], rows)));
  }

  #draw() {
    const { side } = this.source;
    const room = Math.min(640, this.#canvas.parentElement.clientWidth - MATRIX_MARGIN);
    this.cell = clamp(Math.floor(room / side), 2, 58);
    const size = MATRIX_MARGIN + this.cell * side;
    this.#canvas.style.width = `${size}px`;
    const pen = preparePen(this.#canvas, size, size);
    pen.textAlign = "center";
    this.#drawAxes(pen, size);
    this.#drawCells(pen);
  }

  #drawAxes(pen, size) {
    const { side, block } = this.source;
    const middle = (MATRIX_MARGIN + size) / 2;
    const step = 2 ** Math.max(0, Math.ceil(Math.log2(30 / this.cell)));
    pen.fillStyle = pen.colour("faint");
    for (let index = 0; index < side; index += step) {
      const at = MATRIX_MARGIN + (index + 0.5) * this.cell;
      pen.fillText(index * block, at, MATRIX_MARGIN - 12);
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
    const most = Math.log1p(Math.max(1, ...amounts));
    const size = this.cell - (this.cell > 5 ? 1 : 0);
    amounts.forEach((amount, at) => {
      const x = MATRIX_MARGIN + (at % side) * this.cell;
      const y = MATRIX_MARGIN + Math.floor(at / side) * this.cell;
      const heat = 0.1 + 0.9 * (Math.log1p(amount) / most) ** 2;
      pen.fillStyle = pen.colour(messages[at] ? "heat" : "stripe");
      pen.globalAlpha = messages[at] ? heat : 1;
      pen.fillRect(x, y, size, size);
      pen.globalAlpha = 1;
      if (!messages[at] || this.cell < 36) return;
      const label = this.measure === "bytes" ? formatBytes(amount)
        : formatScaled(amount, 1000, ["", "k", "M", "G"]);
      pen.fillStyle = pen.colour(heat > 0.65 ? "card" : "text");
      pen.fillText(label, x + size / 2, y + size / 2, size - 4);
    });
  }
}
