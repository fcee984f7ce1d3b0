// What the diagram has in view and has selected, and the moves that change them.
"use strict";

const HOME_STEPS = 80;
const MARGIN = 0.04; // of a view's width, on each side

function leastBy(items, measure) {
  let [best, least] = [undefined, Infinity];
  for (const item of items) if (measure(item) < least) [best, least] = [item, measure(item)];
  return best;
}

class Diagram {
  #canvas = byId("timeline");
  #pending = false;
  #otherView; // on the other axis, as long as this one's has not been moved

  constructor(source) {
    this.scene = new Scene(source);
    makeSwitch({ "axis-order": () => this.#setAxis(false), "axis-time": () => this.#setAxis(true) });
    listenToButtons(this);
    listenToKeys(this, this.#canvas);
    listenToPointer(this, this.#canvas);
    redrawOnChange(() => this.draw());
    this.draw();
  }

  draw() {
    this.#pending = false;
    this.painter = new Painter(this.#canvas, this.scene, this.view);
    this.painter.paint(this.selected);
  }

  select(call) {
    this.selected = call;
    byId("selection").replaceChildren(...(call ? describeCall(call) : []).map(({ text, other }) =>
      make("li", makeProse(text), " ", other && makeButton("Show", () => this.showCalls(other, [call])))));
    this.draw();
  }

  // Selects a call, brings it and some others into view, and hands the keys to the diagram.
  showCalls(call, others = []) {
    this.#frame(call, others, HOME_STEPS / 3, HOME_STEPS / 3);
    this.#turnTo(call);
  }

  showRace(race) {
    const sends = [race.taken, ...race.rivals].map((send) => send?.call);
    this.showCalls(race.call, sends);
  }

  showFailure() {
    this.#turnTo(this.frameFailure());
  }

  // Brings the end of the run into view with its causes, and returns the call that explains it.
  frameFailure() {
    const { focusCall, cycle, lastMessage } = this.scene;
    this.#frame(focusCall, [...cycle, lastMessage?.from, lastMessage?.to], HOME_STEPS, HOME_STEPS / 4);
    return lastMessage?.to ?? focusCall;
  }

  showStart() {
    this.showCalls(leastBy(this.scene.calls, (call) => call.left));
  }

  showEnd() {
    this.showCalls(leastBy(this.scene.calls, (call) => -call.right));
  }

  showAll() {
    this.#fit([this.scene.first, this.scene.last]);
  }

  isInView(call) {
    return call.right >= this.view.left && call.left <= this.view.right;
  }

  zoom(factor, around = this.#anchor()) {
    const { left, right } = this.view;
    const ratio = this.#limitWidth((right - left) * factor) / (right - left);
    this.#setView(around + (left - around) * ratio, around + (right - around) * ratio);
  }

  pan(pixels) {
    const shift = pixels / this.painter.scale;
    this.#setView(this.view.left + shift, this.view.right + shift);
  }

  step(direction) {
    const calls = this.selected?.row.calls;
    this.#moveTo(calls?.[calls.indexOf(this.selected) + direction]);
  }

  stepAcross(direction) {
    const rows = this.scene.rows.filter((row) => row.calls.length);
    const calls = this.selected && rows[rows.indexOf(this.selected.row) + direction]?.calls;
    const anchor = this.#anchor();
    this.#moveTo(calls && leastBy(calls, (call) => distanceFrom(call, anchor)));
  }

  follow() {
    this.#moveTo(this.selected && describeCall(this.selected).find((line) => line.other)?.other);
  }

  // With nothing selected, any move selects the call in the middle.
  #moveTo(call) {
    call ??= this.selected ?? this.#anchorCall();
    const { left, right } = this.view;
    const margin = (right - left) / 10;
    const shift = Math.min(0, call.right - margin - left) + Math.max(0, call.left + margin - right);
    this.#setView(left + shift, right + shift);
    this.#turnTo(call);
  }

  // The panel of the selection sticks to the window's foot, and must not cover the call.
  #turnTo(call) {
    this.select(call);
    this.#canvas.focus({ preventScroll: true });
    const box = this.#canvas.getBoundingClientRect();
    const room = innerHeight - byId("selection").offsetHeight;
    const y = box.top + this.painter.y(call);
    if (box.height + 60 < room) scrollBy(0, Math.min(box.top - 50, Math.max(0, box.bottom - room)));
    else if (y < 30 || y > room - 30) scrollBy(0, y - room / 2);
  }

  // The position that stays put in a zoom: the selection's if that is in view.
  #anchor() {
    const { left, right } = this.view;
    return this.selected && this.isInView(this.selected)
      ? clamp(this.selected.right, left, right) : (left + right) / 2;
  }

  #anchorCall() {
    const anchor = this.#anchor();
    return this.selected && this.isInView(this.selected) ? this.selected
      : leastBy(this.scene.calls, (call) => Math.abs(call.right - anchor));
  }

  // A call that never returned may have begun long ago, so only its end counts.
  #frame(call, others, before, after) {
    const near = this.scene.around(call, before, after);
    const whole = [call, ...others].filter(Boolean);
    this.#fit([...near.map((each) => each.right),
               ...whole.flatMap((each) => (each.unfinished ? [each.right] : [each.left, each.right]))]);
  }

  #fit(points) {
    const [left, right] = [Math.min(...points), Math.max(...points)];
    this.#setView(left - (right - left) * MARGIN, right + (right - left) * MARGIN);
  }

  // The new view has as many calls as the old, around the same one.
  #setAxis(byTime) {
    if (byTime === this.scene.byTime) return;
    const [view, earlier] = [this.view, this.#otherView];
    const anchor = view && this.#anchorCall();
    const count = view && this.scene.calls.filter(
      (call) => call.right >= view.left && call.right <= view.right).length;
    this.scene.layOut(byTime);
    if (earlier) this.#setView(earlier.left, earlier.right);
    else if (!view) this.frameFailure();
    else this.#fitNearest(anchor, Math.max(count, 2));
    this.#otherView = view;
  }

  // Beside a pause, even a narrow margin could hold thousands of calls, so it stops at the next.
  #fitNearest(anchor, count) {
    const ends = this.scene.nearestEnds(anchor.right, count);
    const [first, last] = [Math.min(...ends), Math.max(...ends)];
    const margin = (last - first) * MARGIN;
    let left = Math.min(first, anchor.unfinished ? first : anchor.left) - margin;
    let right = last + margin;
    for (const { right: end } of this.scene.calls) {
      if (end < first) left = Math.max(left, end + 0.5);
      if (end > last) right = Math.min(right, end - 0.5);
    }
    this.#setView(left, right);
  }

  #limitWidth(width) {
    return clamp(width, 4, (this.scene.last - this.scene.first) * 1.1);
  }

  #setView(left, right) {
    const width = this.#limitWidth(right - left);
    left = clamp(left, this.scene.first - width / 2, this.scene.last - width / 2);
    this.view = { left, right: left + width };
    this.#otherView = undefined;
    showTip();
    if (!this.#pending) requestAnimationFrame(() => this.draw());
    this.#pending = true;
  }
}
