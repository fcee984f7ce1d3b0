// The buttons, keys and gestures that work a Diagram.
"use strict";

const PAN_PIXELS = 120;

function listenToButtons(diagram) {
  const buttons = {
    "zoom-in": () => diagram.zoom(0.5),
    "zoom-out": () => diagram.zoom(2),
    "zoom-all": () => diagram.showAll(),
    "go-start": () => diagram.showStart(),
    "go-end": () => diagram.showEnd(),
    "go-failure": () => diagram.showFailure(),
  };
  for (const id in buttons) byId(id).addEventListener("click", buttons[id]);
}

// page.html lists them.
function listenToKeys(diagram, canvas) {
  const keys = {
    "ArrowLeft": () => diagram.step(-1),
    "ArrowRight": () => diagram.step(1),
    "ArrowUp": () => diagram.stepAcross(-1),
    "ArrowDown": () => diagram.stepAcross(1),
    "Shift ArrowLeft": () => diagram.pan(-PAN_PIXELS),
    "Shift ArrowRight": () => diagram.pan(PAN_PIXELS),
    "Enter": () => diagram.follow(),
    "+": () => diagram.zoom(0.5),
    "=": () => diagram.zoom(0.5),
    "-": () => diagram.zoom(2),
    "Home": () => diagram.showStart(),
    "End": () => diagram.showEnd(),
    "f": () => diagram.showFailure(),
    "Escape": () => diagram.select(undefined),
  };
  canvas.addEventListener("keydown", (event) => {
    const action = (event.shiftKey && keys[`Shift ${event.key}`]) || keys[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    showTip();
    action();
  });
}

function listenToPointer(diagram, canvas) {
  const listen = (type, handler) => canvas.addEventListener(type, handler);
  const callAt = (event) =>
    diagram.painter.callAt(event.offsetX, event.offsetY, event.pointerType === "touch" ? 20 : 8);
  const zoomAt = (event, factor) => diagram.zoom(factor, diagram.painter.positionAt(event.offsetX));
  let drag;
  listen("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = { x: event.clientX, moved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  listen("pointermove", (event) => {
    const call = !drag && callAt(event);
    showTip(event, call && describeCall(call).map((line) => line.text));
    if (!drag || (!drag.moved && Math.abs(event.clientX - drag.x) < 4)) return;
    diagram.pan(drag.x - event.clientX);
    drag = { x: event.clientX, moved: true };
  });
  listen("pointerup", (event) => {
    if (drag && !drag.moved) diagram.select(callAt(event));
  });
  listen("lostpointercapture", () => (drag = undefined));
  listen("pointerleave", () => showTip());
  listen("dblclick", (event) => zoomAt(event, 0.4));
  // A plain turn of the wheel scrolls the page, which the diagram can fill.
  listen("wheel", (event) => {
    if (event.ctrlKey || event.metaKey) zoomAt(event, 1.01 ** clamp(event.deltaY, -30, 30));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) diagram.pan(event.deltaX);
    else return;
    event.preventDefault();
  });
}
