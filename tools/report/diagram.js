// The diagram's controls: what is in view, what is selected, and the input that changes them.
"use strict";

const HOME_STEPS = 80;

class Diagram {
  #canvas = byId("timeline");
  #pending = false;

  constructor(source) {
    this.scene = new Scene(source);
    makeSwitch({ "axis-order": () => this.#setAxis(false), "axis-time": () => this.#setAxis(true) });
    this.#listenToButtons();
    this.#listenToPointer();
    redrawOnChange(() => this.draw());
  }

  draw() {
    this.#pending = false;
    this.painter = new Painter(this.#canvas, this.scene, this.view);
    this.painter.paint(this.selected);
  }

  select(call) {
    this.selected = call;
    byId("selection").replaceChildren(...(call ? [make("b", describeCall(call)[0]),
      ` at ${withoutFolders(call.site.at)}. `,
      call.races.slice(0, 3).map(describeRace).join(" ")] : []));
    this.draw();
  }

  // Brings a race and the sends that it could choose from into view.
  showRace(race) {
    const sends = [race.taken, ...race.rivals].map((send) => send?.call).filter(Boolean);
    this.#show(this.scene.around(race.call, HOME_STEPS / 3, HOME_STEPS / 3), [race.call, ...sends]);
    this.select(race.call);
    byId("diagram").scrollIntoView({ block: "nearest" });
  }

  isInView(call) {
    return call.right >= this.view.left && call.right <= this.view.right;
  }

  #showHome() {
    const { focusCall } = this.scene;
    this.#show(this.scene.around(focusCall, HOME_STEPS, HOME_STEPS / 4), [focusCall]);
  }

  // Shows the ends of some calls, and the whole of others.
  #show(ending, whole = []) {
    const points = [...ending.map((call) => call.right),
                    ...whole.flatMap((call) => [call.left, call.right])];
    const [left, right] = [Math.min(...points), Math.max(...points)];
    this.#setView(left - (right - left) * 0.04, right + (right - left) * 0.04);
  }

  #setAxis(byTime) {
    const shown = this.view ? this.scene.calls.filter((call) => this.isInView(call)) : [];
    this.scene.layOut(byTime);
    if (shown.length) this.#show(shown, shown.slice(-1));
    else this.#showHome();
  }

  #limitWidth(width) {
    return clamp(width, 4, (this.scene.last - this.scene.first) * 1.1);
  }

  #setView(left, right) {
    const width = this.#limitWidth(right - left);
    left = clamp(left, this.scene.first - width / 2, this.scene.last - width / 2);
    this.view = { left, right: left + width };
    if (!this.#pending) requestAnimationFrame(() => this.draw());
    this.#pending = true;
  }

  #zoom(factor, around = (this.view.left + this.view.right) / 2) {
    const { left, right } = this.view;
    const ratio = this.#limitWidth((right - left) * factor) / (right - left);
    this.#setView(around + (left - around) * ratio, around + (right - around) * ratio);
  }

  #pan(pixels) {
    const shift = pixels / this.painter.scale;
    this.#setView(this.view.left + shift, this.view.right + shift);
  }

  #listenToButtons() {
    const buttons = {
      "zoom-in": () => this.#zoom(0.5),
      "zoom-out": () => this.#zoom(2),
      "zoom-all": () => this.#show([], this.scene.rows.flatMap(
        (row) => [...row.calls.slice(0, 1), ...row.calls.slice(-1)])),
      "zoom-home": () => this.#showHome(),
    };
    for (const id in buttons) byId(id).addEventListener("click", buttons[id]);
    const keys = {
      "+": buttons["zoom-in"],
      "=": buttons["zoom-in"],
      "-": buttons["zoom-out"],
      Home: buttons["zoom-home"],
      ArrowLeft: () => this.#pan(-120),
      ArrowRight: () => this.#pan(120),
      Escape: () => this.select(undefined),
    };
    this.#canvas.addEventListener("keydown", (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    });
  }

  #listenToPointer() {
    const listen = (type, handler) => this.#canvas.addEventListener(type, handler);
    const callAt = (event) => this.painter.callAt(event.offsetX, event.offsetY);
    let drag;
    listen("pointerdown", (event) => {
      if (event.button !== 0) return;
      drag = { x: event.clientX, moved: false };
      this.#canvas.setPointerCapture(event.pointerId);
    });
    listen("pointermove", (event) => {
      const call = !drag && callAt(event);
      showTip(event, call && describeCall(call));
      if (!drag || (!drag.moved && Math.abs(event.clientX - drag.x) < 4)) return;
      this.#pan(drag.x - event.clientX);
      drag = { x: event.clientX, moved: true };
    });
    listen("pointerup", (event) => {
      if (drag && !drag.moved) this.select(callAt(event));
    });
    listen("lostpointercapture", () => (drag = undefined));
    listen("pointerleave", (event) => showTip(event));
    listen("dblclick", (event) => this.#zoom(0.4, this.painter.positionAt(event.offsetX)));
    // A plain turn of the wheel scrolls the page, which the diagram can fill.
    listen("wheel", (event) => {
      if (event.ctrlKey || event.metaKey)
        this.#zoom(1.01 ** clamp(event.deltaY, -30, 30), this.painter.positionAt(event.offsetX));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.#pan(event.deltaX);
      else return;
      event.preventDefault();
    });
  }
}
