// Puts the controls and the drawing together, and talks to Python (see panel.py).

const HINT = "Point at a cell, or Tab to a picture and use the arrow keys.";
const WAITING = "Waiting for the kernel. If it has been restarted, run this cell again.";
const DISCONNECTED = "The controls are off, since their kernel is gone. Run this cell again.";
const WAIT_BEFORE_SAYING = 2000; // milliseconds

// A notebook takes plain keys as commands: x cuts the cell. Saving and running still get through.
function keepKeyFromNotebook(event) {
  const runsCell = event.key === "Enter" && (event.shiftKey || event.altKey);
  if (!(event.ctrlKey || event.metaKey || runsCell || event.key === "Escape")) {
    event.stopPropagation();
  }
}

function render({ model, el }) {
  // One request is out at a time, and changes made meanwhile are merged into the next. So a slow
  // kernel never falls behind a slider. An empty request asks Python to go on, if it has work.
  let [sent, next] = [null, {}];
  let timer;
  const isEmpty = (request) => Object.keys(request ?? {}).length === 0;

  function request(change) {
    next = { ...next, ...change };
    clearTimeout(timer);
    timer = setTimeout(sayIfWaiting, WAIT_BEFORE_SAYING);
    sendNext();
    paintControls();
  }

  function sayIfWaiting() {
    if (!model.get("_status") && !fieldset.disabled) banner.textContent = WAITING;
  }

  function sendNext() {
    if (sent || !next) return;
    [sent, next] = [next, null];
    model.send(sent);
  }

  function onHandled() {
    sent = null;
    if (!next) clearTimeout(timer);
    if (model.get("_view").unfinished) next ??= {};
    sendNext();
    paintControls();
  }

  const controls = new Map();
  for (const { name, kind, label } of model.get("_view").controls) {
    const move = (text, dragging) => request({ move: { ...next?.move, [name]: text }, dragging });
    controls.set(name, (kind === "menu" ? newMenu : newSlider)(label, move));
  }
  const button = html("button", { type: "button" });
  button.onclick = () => request({ press: !next?.press });
  const fieldset = html("fieldset", {}, ...[...controls.values()].map((each) => each.node), button);
  const banner = html("div", { class: "note warning banner", role: "alert" });
  const drawing = newDrawing(model, (click) => request({ click }));
  const tooltip = html("div", { class: "tooltip", "aria-live": "polite" });
  const root = html("div", { class: "gpulab-panel" }, fieldset, banner, ...drawing.nodes, tooltip);
  root.onkeydown = keepKeyFromNotebook;
  el.append(root);

  function paintControls() {
    const view = model.get("_view");
    const moves = { ...sent?.move, ...next?.move }; // which Python has yet to confirm
    for (const control of view.controls) {
      const { node, show } = controls.get(control.name);
      node.hidden = control.hidden;
      show(control, moves[control.name] ?? control.text);
    }
    button.hidden = !view.button;
    button.textContent = view.button;
    banner.textContent = fieldset.disabled ? DISCONNECTED : view.refusal;
    root.setAttribute("aria-busy", !fieldset.disabled && !(isEmpty(sent) && isEmpty(next)));
    paintTooltip();
  }

  function paintTooltip() {
    const hint = model.get("_view").maps.length && !fieldset.disabled ? HINT : "";
    tooltip.textContent = model.get("_tooltip").text || model.get("_status") || hint;
    drawing.paintMarks();
  }

  function paint() {
    drawing.paintScene();
    paintControls();
  }

  model.on("change:_view", paint);
  model.on("change:_handled", onHandled);
  // ipywidgets has a class for a widget that starts with no kernel, and an event for losing it.
  fieldset.disabled = el.classList.contains("jupyter-widgets-disconnected");
  model.on("comm_live_update", () => {
    fieldset.disabled = true;
    paintControls();
  });
  model.on("change:_status", paintControls);
  for (const name of ["_tooltip", "_pointer"]) model.on(`change:${name}`, paintTooltip);
  paint();
  sendNext(); // a reloaded page gets the latest snapshot, and a sweep goes on
  return () => clearTimeout(timer);
}

export default { render };
