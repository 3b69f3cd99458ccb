// Draws the slider charts, with as many panels in a row as the page has room for.

const NARROWEST_PANEL = 290;
const AXIS_ROOM = 68;

async function drawSliderChart(element, spec) {
  const room = element.clientWidth - 2 * parseFloat(getComputedStyle(element).paddingLeft);
  spec.columns = Math.max(1, Math.min(spec.concat.length, 2, Math.floor(room / NARROWEST_PANEL)));
  for (const panel of spec.concat) panel.width = room / spec.columns - AXIS_ROOM;
  const target = document.createElement("div");
  element.replaceChildren(target);
  await vegaEmbed(target, spec, { mode: "vega-lite", renderer: "svg" });

  // A slider moves through indices; show the reader the value that each stands for.
  target.querySelectorAll(".vega-bind").forEach((control, i) => {
    const [name, values] = spec.usermeta.sliders[i];
    const input = control.querySelector("input");
    const readout = document.createElement("output");
    const update = () => {
      readout.textContent = input.ariaValueText = values[input.value];
      spec.params.find((parameter) => parameter.name === input.name).value = Number(input.value);
    };
    control.querySelector(".vega-bind-name").textContent = name;
    input.nextElementSibling.replaceWith(readout);
    input.addEventListener("input", update);
    update();
  });
}

for (const element of document.querySelectorAll(".slider-chart")) {
  const spec = JSON.parse(element.dataset.spec);
  let drawnWidth = 0;
  new ResizeObserver(() => {
    if (element.clientWidth === drawnWidth) return;
    drawnWidth = element.clientWidth;
    requestAnimationFrame(() => drawSliderChart(element, spec));
  }).observe(element);
}
