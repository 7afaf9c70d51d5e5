// Sliders and menus (see controls.py). Each reports the text of its new value to `move`, and has a
// `show` that updates it in place, so that the keyboard's focus stays where it is.

function newSlider(label, move) {
  const slider = html("input", { type: "range", "aria-label": label });
  const field = html("input", { type: "text", "aria-label": `${label}, typed`, spellcheck: false });
  let options; // or nothing, for a slider of integers
  let isTyping = false;

  const position = () => options?.[slider.value] ?? slider.value;
  const isDragged = () => slider.matches(":active");
  slider.oninput = () => {
    field.value = position();
    if (isDragged() && !options) move(position(), true); // an option is a whole trial, so it waits
  };
  slider.onchange = () => move(position());
  field.oninput = () => (isTyping = true);
  field.onblur = applyTyped;
  field.addEventListener("keydown", ({ key }) => key === "Enter" && applyTyped());

  function applyTyped() {
    if (!isTyping) return;
    isTyping = false;
    move(field.value);
  }

  function show(control, text) {
    if (isDragged()) return;
    options = control.options;
    const [min, max] = options ? [0, options.length - 1] : [control.low, control.high];
    fill(slider, { min, max, "aria-valuetext": text }, []);
    field.size = Math.max(4, ...(options ?? [`${max}`]).map((each) => each.length));
    slider.disabled = field.disabled = options?.length === 1;
    const value = options ? options.indexOf(text) : Number(text);
    if (value >= min) slider.value = value;
    if (!isTyping) field.value = text;
  }
  return { node: html("div", { class: "control" }, html("span", {}, label), slider, field), show };
}

function newMenu(label, move) {
  const menu = html("select", { "aria-label": label });
  menu.onchange = () => move(menu.value);
  function show({ options }, text) {
    if (String(options) !== String([...menu.options].map((each) => each.value))) {
      menu.replaceChildren(...options.map((value) => html("option", { value }, value)));
    }
    menu.value = text;
  }
  return { node: html("div", { class: "control" }, html("span", {}, label), menu), show };
}
