// Paints one frame of the diagram: the part of a Scene between two positions on its axis.
"use strict";

const GUTTER = 68;
const MARK_ROOM = 28; // to the right of the view, for the marks of failure
const CYCLE_ROOM = 44; // and for the arrows of a deadlock
const AXIS_HEIGHT = 24;
const UNFINISHED_WIDTH = 12;

class Painter {
  constructor(canvas, scene, view) {
    this.scene = scene;
    this.view = view;
    this.width = canvas.clientWidth;
    this.rowHeight = clamp(Math.floor(620 / scene.lines.length), 12, 52);
    this.barHeight = clamp(this.rowHeight - 4, 8, 18);
    this.top = scene.byTime ? AXIS_HEIGHT : 0;
    this.height = this.top + this.rowHeight * scene.lines.length;
    const room = MARK_ROOM + (scene.cycle.length ? CYCLE_ROOM : 0);
    this.scale = (this.width - GUTTER - room) / (view.right - view.left);
    this.pen = preparePen(canvas, this.width, this.height);
  }

  x(position) {
    return GUTTER + (position - this.view.left) * this.scale;
  }

  // Of a call, a row or a line.
  y({ line }) {
    return this.top + (line + 0.5) * this.rowHeight;
  }

  positionAt(x) {
    return this.view.left + (x - GUTTER) / this.scale;
  }

  // The call under a point, or within `least` pixels of it. A mark of failure is part of its call.
  callAt(x, y, least) {
    const { row, line } = this.scene.lines[Math.floor((y - this.top) / this.rowHeight)] ?? {};
    let nearest;
    for (const call of row && x >= GUTTER ? row.calls : []) {
      const right = this.x(call.right) + (call.endsBadly ? MARK_ROOM : 0);
      const distance = Math.max(this.x(call.left) - x, x - right, 0);
      if (call.line === line && distance < least) [nearest, least] = [call, distance];
    }
    return nearest;
  }

  paint(selected) {
    const { pen, scene } = this;
    for (const line of scene.lines) this.#paintLine(line);
    pen.save();
    pen.beginPath();
    pen.rect(GUTTER, 0, this.width, this.height);
    pen.clip();
    if (scene.byTime) this.#paintAxis();
    for (const row of scene.rows) this.#paintGaps(row);
    const calls = scene.calls.filter((call) => this.#inView(call.left, call.right));
    for (const call of calls) this.#paintCall(call);
    this.#paintMessages();
    for (const call of calls) if (call.races.length) this.#paintRace(call);
    if (selected) this.#paintSelection(selected);
    for (const call of calls) if (call.endsBadly) this.#paintFailure(call);
    this.#paintCycle();
    pen.restore();
  }

  #inView(left, right) {
    return right >= this.positionAt(GUTTER - MARK_ROOM) && left <= this.positionAt(this.width);
  }

  // Pixels from `left` to `right`, cut down to what a canvas can draw.
  #span(left, right) {
    const [from, to] = [left, right].map((at) => clamp(this.x(at), GUTTER - 8, this.width + 8));
    return [from, Math.max(to - from, 1)];
  }

  // A call that never returned is wide enough to be seen, however late it began.
  barOf(call) {
    const least = call.unfinished ? UNFINISHED_WIDTH / this.scale : 0;
    return this.#span(Math.min(call.left, call.right - least), call.right);
  }

  #paintLine(line) {
    const { pen } = this;
    const { row } = line;
    const y = this.y(line);
    pen.fillStyle = pen.colour(this.scene.rows.indexOf(row) % 2 ? "card" : "stripe");
    pen.fillRect(0, y - this.rowHeight / 2, this.width, this.rowHeight);
    pen.fillStyle = pen.colour("line");
    pen.fillRect(GUTTER, Math.round(y), this.width, 1);
    pen.fillStyle = pen.colour(row.rank === facts.ending.rank ? "failure" : "text");
    pen.fillText(line.label, 6, y, GUTTER - 8);
  }

  #paintAxis() {
    const { pen, scene, view } = this;
    const rough = clamp(this.width / 6, 70, 150) / this.scale;
    const unit = 10 ** Math.max(0, Math.floor(Math.log10(rough)));
    const step = unit * ([1, 2, 5].find((factor) => factor * unit >= rough) ?? 10);
    for (let time = Math.ceil(Math.max(view.left, scene.first) / step) * step;
         time <= Math.min(view.right, scene.last); time += step) {
      pen.fillStyle = pen.colour("line");
      pen.fillRect(Math.round(this.x(time)), 6, 1, this.height);
      pen.fillStyle = pen.colour("faint");
      pen.fillText(formatTime(time, step), this.x(time) + 5, AXIS_HEIGHT / 2);
    }
  }

  // Hatches the stretches in which the rank made calls that the page does not hold.
  #paintGaps(row) {
    const { pen } = this;
    const top = this.y(row) - this.barHeight / 2;
    let previous = { number: -1, right: -Infinity };
    pen.beginPath();
    for (const call of [...row.calls, { number: row.total, left: Infinity }]) {
      if (call.number > previous.number + 1 && this.#inView(previous.right, call.left)) {
        const [x, width] = this.#span(previous.right, call.left);
        for (let at = x; at + 4 < x + width; at += 6) {
          pen.moveTo(at, top + this.barHeight);
          pen.lineTo(at + 4, top);
        }
      }
      previous = call;
    }
    pen.strokeStyle = pen.colour("other");
    pen.stroke();
  }

  #paintCall(call) {
    const { pen } = this;
    const [x, width] = this.barOf(call);
    const y = this.y(call);
    const gap = width > 4 ? 1 : 0; // or calls in a row would look like one
    pen.fillStyle = pen.colour(call.site.class);
    pen.fillRect(x + gap, y - this.barHeight / 2, width - gap, this.barHeight);
    if (width < 24 || this.barHeight < 12) return;
    const name = call.site.call.replace("MPI_", "");
    const start = Math.max(x, GUTTER) + 3;
    const label = [`${name}  ${withoutFolders(call.site.at)}`, name].find(
      (text) => start + pen.measureText(text).width + 3 <= x + width);
    pen.fillStyle = pen.colour("text");
    if (label) pen.fillText(label, start, y + 0.5);
  }

  #setStroke(colour, width, dashes = []) {
    const { pen } = this;
    pen.strokeStyle = pen.fillStyle = pen.colour(colour);
    pen.lineWidth = width;
    pen.setLineDash(dashes);
  }

  #paintHead(x, y, angle, size) {
    const { pen } = this;
    pen.beginPath();
    pen.moveTo(x, y);
    for (const side of [-0.4, 0.4])
      pen.lineTo(x - size * Math.cos(angle + side), y - size * Math.sin(angle + side));
    pen.fill();
  }

  // From the start of a call to the end of another. Where there is room, it stops at the bars.
  #paintArrow(from, to, head) {
    const { pen } = this;
    const position = to.right;
    if (!this.#inView(Math.min(from.left, position), Math.max(from.left, position))) return;
    const edge = this.rowHeight >= 2 * this.barHeight ? this.barHeight / 2 : 0;
    const down = Math.sign(to.line - from.line);
    const [x0, y0] = [this.x(from.left), this.y(from) + (down || -1) * edge];
    const [x1, y1] = [this.x(position), this.y(to) - (down || 1) * edge];
    // A canvas is slow to dash a line that runs far outside it.
    const cut = (x, y) => {
      const near = clamp(x, 0, this.width + GUTTER);
      return [near, near === x ? y : y0 + ((y1 - y0) * (near - x0)) / (x1 - x0)];
    };
    pen.beginPath();
    pen.moveTo(...cut(x0, y0));
    pen.lineTo(...cut(x1, y1));
    pen.stroke();
    if (head) this.#paintHead(x1, y1, Math.atan2(y1 - y0, x1 - x0), head);
  }

  // An arrow from each rank's mark to that of the rank that it waits for. Those that go up the page
  // swing wider than those that go down, so that two ranks that wait for each other show two.
  #paintCycle() {
    const { pen } = this;
    this.#setStroke("failure", this.rowHeight < 20 ? 1 : 2);
    for (const call of this.scene.cycle.filter((each) => each.awaited)) {
      const down = Math.sign(call.awaited.line - call.line) || -1;
      const swing = CYCLE_ROOM * (down > 0 ? 0.6 : 1.15);
      const [x0, x1] = [call, call.awaited].map((each) => this.x(each.right) + this.barHeight + 10);
      const y0 = this.y(call) + (down * this.barHeight) / 4;
      const y1 = this.y(call.awaited) - (down * this.barHeight) / 4;
      pen.beginPath();
      pen.moveTo(x0, y0);
      pen.bezierCurveTo(x0 + swing, y0, x1 + swing, y1, x1 + 3, y1);
      pen.stroke();
      this.#paintHead(x1, y1, Math.PI, this.rowHeight < 20 ? 6 : 9);
    }
  }

  #paintMessages() {
    const { pen, scene } = this;
    const arrows = scene.messages.filter(
      ({ from, to, hasArrow }) => hasArrow && this.#inView(from.left, to.right));
    pen.globalAlpha = clamp(9 / Math.sqrt(arrows.length), 0.06, 0.8);
    this.#setStroke("arrow", 1);
    for (const { from, to } of arrows) this.#paintArrow(from, to, arrows.length < 1500 ? 7 : 0);
    pen.globalAlpha = 1;
    // A message that was never received is a stub that points towards its receiver.
    this.#setStroke("lost", 2, [2, 2]);
    pen.beginPath();
    for (const { from, receiveSite, sender, receiver } of scene.messages) {
      if (receiveSite || !from || !this.#inView(from.left, from.left)) continue;
      const [x, down] = [this.x(from.left), receiver > sender ? 1 : -1];
      pen.moveTo(x, this.y(from) + (down * this.barHeight) / 2);
      pen.lineTo(x + 6, this.y(from) + down * (this.barHeight / 2 + this.rowHeight / 4));
    }
    pen.stroke();
    pen.setLineDash([]);
  }

  #paintRace(call) {
    const { pen } = this;
    const [x, y, radius] = [this.x(call.right), this.y(call), this.barHeight / 4 + 1.5];
    pen.beginPath();
    for (const [dx, dy] of [[-1, 0], [0, -1], [1, 0], [0, 1]])
      pen.lineTo(x + dx * radius, y + dy * radius);
    pen.fillStyle = pen.colour("race");
    pen.fill();
  }

  #paintFailure(call) {
    const { pen } = this;
    const radius = this.barHeight / 2 + 1;
    const [x, y, arm] = [this.x(call.right) + radius + 7, this.y(call), radius / 2.6];
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    const { rank, cycle } = facts.ending;
    pen.fillStyle = pen.colour([rank, ...cycle].includes(call.row.rank) ? "failure" : "faint");
    pen.fill();
    this.#setStroke("card", radius / 4.5);
    pen.beginPath();
    for (const side of [-arm, arm]) {
      pen.moveTo(x - arm, y - side);
      pen.lineTo(x + arm, y + side);
    }
    pen.stroke();
  }

  #outline(call) {
    const [x, width] = this.barOf(call);
    this.pen.strokeRect(x, this.y(call) - this.barHeight / 2, width, this.barHeight);
  }

  #paintSelection(call) {
    this.#setStroke("text", 2);
    this.#outline(call);
    for (const { message: { from, to, hasArrow } } of call.messages)
      if (hasArrow) this.#paintArrow(from, to, 10);
    for (const { taken } of call.races)
      if (taken?.call) this.#paintArrow(taken.call, call, 10);
    // A rival may have been sent after the receive ended, so its line has no arrowhead.
    this.#setStroke("race", 2, [6, 4]);
    for (const rival of call.races.flatMap((race) => race.rivals)) {
      if (!rival.call) continue;
      this.#paintArrow(rival.call, call, 0);
      this.#outline(rival.call);
    }
    this.pen.setLineDash([]);
    if (call.races.length) this.#paintRace(call);
  }
}
