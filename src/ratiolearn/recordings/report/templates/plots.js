// The Bokeh plots of report/charts.py, and what is drawn in them.
const $ = id => document.getElementById(id);
const all = selector => [...document.querySelectorAll(selector)];
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const views = new Map();

async function embed(id, item) {
  const [view] = (await Bokeh.embed.embed_item(item, id)).roots;
  views.set($(id), view);
  // Bokeh would keep every touch for itself, but the plots move only sideways.
  view.canvas_view.events_el.style.touchAction = "pan-y";
  const named = name => view.model.document.get_model_by_name(name);
  return { box: $(id), plot: view.model, named, lanes: [] };
}

const upper = await embed("component-lanes", data.plots.lanes);
const lower = await embed("channel-lanes", data.plots.lanes);
const spectrum = await embed("spectrum", data.plots.spectrum);
for (const [id, item] of Object.entries(data.plots.evidence)) await embed(id, item);

const [firstTime, lastTime] = [timeOf(0), timeOf(data.length - 1)];
const range = upper.plot.x_range;

function look(start, end) {
  const width = Math.min(lastTime - firstTime, Math.max(end - start, range.min_interval));
  start = Math.max(firstTime, Math.min(lastTime - width, (start + end - width) / 2));
  range.setv({ start, end: start + width });
}

// A lane is a name, a unit as [factor, symbol], and traces as [values, colour].
function drawLanes({ box, named, lanes }) {
  const height = lanes.length * Math.max(64, 200 / lanes.length), whole = height + data.axisHeight;
  const lines = { xs: [], ys: [], colour: [] };
  box.style.height = `${whole}px`;
  box.querySelectorAll(".lane").forEach(label => label.remove());
  lanes.forEach(({ name, unit, traces }, k) => {
    const points = traces.map(([values]) => pointsIn(values, range.start, range.end, box.clientWidth));
    const shown = points.flatMap(each => each.ys), [low, high] = usualRange(shown);
    const beyond = shown.reduce((most, value) => Math.max(most, value - high || 0, low - value || 0), 0);
    const share = value => (high > low ? Math.max(0, Math.min(1, (value - low) / (high - low))) : value * 0 + 0.5);
    const room = 1 - (18 * lanes.length) / height;
    points.forEach(({ xs, ys }, t) => {
      lines.xs.push(xs);
      lines.ys.push(ys.map(value => 1 - (k + 0.97 - room * share(value)) / lanes.length));
      lines.colour.push(traces[t][1]);
    });
    const label = element("span", { className: "lane" });
    const worded = value => `${Number((value * unit[0]).toPrecision(2))} ${unit[1]}`.trim();
    const size = worded(high - low) + (beyond ? `, cut off: a peak goes ${worded(beyond)} further` : "");
    label.append(element("strong", { textContent: name }), element("small", { textContent: size }));
    label.style.top = `${(100 * k * height) / lanes.length / whole}%`;
    box.append(label);
  });
  named("lines").data = lines;
}

let isDue = false;
function redraw() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    [upper, lower].forEach(drawLanes);
    const slack = lastTime - firstTime - (range.end - range.start);
    for (const slider of all(".position")) slider.value = slack > 0 ? (range.start - firstTime) / slack : 0;
  });
}

for (const [from, to] of [[upper, lower], [lower, upper]]) {
  from.plot.x_range.change.connect(() => {
    to.plot.x_range.setv({ start: from.plot.x_range.start, end: from.plot.x_range.end });
    redraw();
  });
}
addEventListener("resize", redraw);

function drawSpectrum(k) {
  const source = spectrum.named("power"), x = source.data.x, y = power(k);
  source.data = { x, y };
  const start = Math.min(-10, ...y) - 2;
  spectrum.plot.y_range.setv({ start, end: -start / 6 });
  const peaks = data.peaks[k] ? [data.peaks[k]] : [];
  const middle = x[0] === spectrum.plot.x_range.bounds[0] ? Math.sqrt(x[0] * x.at(-1)) : x.at(-1) / 2;
  spectrum.named("peak").data = {
    x: peaks.map(peak => peak[0]),
    y: peaks.map(peak => peak[1]),
    text: peaks.map(peak => peak[2]),
    align: peaks.map(peak => (peak[0] > middle ? "right" : "left")),
  };
}

// Bokeh has no time to lay a plot out for the paper, so a copy is printed, which can shrink.
addEventListener("beforeprint", () => {
  for (const [box, view] of views) {
    box.querySelector(":scope > canvas")?.remove();
    box.append(view.export("png").canvas);
  }
});
