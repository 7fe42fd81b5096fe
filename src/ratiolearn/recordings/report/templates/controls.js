// What the page's controls do. All else follows from which component is open and which are ticked.
const cards = all("#cards > li"), details = all(".details"), ticked = new Set(), kinds = new Set();
const numbers = text => text.split(" ").map(Number);
const inOrder = () => [...ticked].sort((a, b) => a - b);
const shownCards = () => all("#cards > li:not([hidden])").map(card => Number(card.dataset.index));
const N_LANES = 8, N_CHANGED = 4;
let open = Number(document.querySelector("#suggestions [data-open]")?.dataset.open ?? 0);

function page(select, count) {
  const start = Number(select.value);
  return [...Array(count).keys()].slice(start, start + N_LANES);
}

function arrange() {
  const filter = $("filter").value, key = card => Number(card.dataset[$("sort").value]);
  for (const [k, card] of cards.entries()) {
    card.hidden = !(filter === "ticked" ? ticked.has(k) : card.dataset.tags.split(" ").includes(filter));
  }
  const sorted = [...cards].sort((a, b) => key(a) - key(b));
  // Moving a card takes the focus from it.
  if (sorted.some((card, k) => card !== $("cards").children[k])) $("cards").append(...sorted);
  $("count").value = `${shownCards().length} of ${cards.length}`;
}

function showTraces() {
  const removed = inOrder(), { plain, main, before } = data.colours;
  const isOpen = $("which-components").value === "open", wanted = [...new Set([open, ...removed])];
  const components = isOpen ? wanted.slice(0, N_LANES) : page($("which-components"), nComponents);
  $("unshown").hidden = !isOpen || wanted.length <= N_LANES;
  $("unshown").textContent = `Ticked but not drawn: ${wanted.slice(N_LANES).map(k => k + 1).join(", ")}. `
    + "Choose their group in the list above.";
  const isAny = removed.length + kinds.size > 0;
  upper.lanes = components.map(k => ({
    name: `Component ${k + 1}${ticked.has(k) ? " ✓" : ""}`,
    unit: [1, ""],
    traces: [[component(k), k === open ? main : plain]],
  }));
  const channels = $("which-channels").value === "changed"
    ? mostChanged(isAny ? removed : [open], [...kinds]).slice(0, N_CHANGED)
    : page($("which-channels"), data.names.length);
  lower.lanes = channels.map(j => ({
    name: data.names[j],
    unit: data.units[j],
    traces: isAny ? [[channel(j), before], [cleaned(j, removed, [...kinds]), main]] : [[channel(j), plain]],
  }));
  redraw();
}

// Each choice gets a file of its own, so that a second command does not meet the first one's output.
function command(line, list) {
  const words = list.join("-"), at = line.lastIndexOf("cleaned") + "cleaned".length;
  const tag = words.length <= 40 ? words : [...words].reduce((sum, c) => (31 * sum + c.charCodeAt(0)) >>> 0, 0);
  return `${line.slice(0, at)}-without-${tag}${line.slice(at)} --exclude ${list}`;
}

// A browser may forbid storage, and the ticks then last only while the page is open.
function remembered(ticks) {
  try {
    if (ticks) localStorage.setItem(data.key, JSON.stringify(ticks));
    return JSON.parse(localStorage.getItem(data.key)) ?? [[], []];
  } catch {
    return [[], []];
  }
}

function showTicks() {
  const list = [...Object.keys(named).filter(kind => kinds.has(kind)), ...inOrder().map(k => k + 1)];
  remembered([inOrder(), [...kinds]]);
  for (const box of all("[data-tick]")) box.checked = ticked.has(Number(box.dataset.tick));
  for (const box of all("[data-kind]")) box.checked = kinds.has(box.dataset.kind);
  const key = (textContent, colour) => element("span", { className: "key", textContent, style: `color: ${colour}` });
  $("legend").replaceChildren(...(list.length
    ? ["The channels ", key("before", data.colours.before), " and ", key("after", data.colours.main),
      ` removing ${list.map(each => (named[each] ? each.replace("-", " ") : `component ${each}`)).join(", ")}.`]
    : ["Nothing is ticked yet. Tick an artefact or a component to see the channels without it."]));
  $("ticked").textContent = list.join(", ");
  $("basket").hidden = !list.length;
  if (data.commands.length) {
    $("command-panel").hidden = !list.length;
    $("command").textContent = data.commands.map(line => command(line, list)).join("\n");
    for (const button of all("[data-copy]")) button.textContent = "Copy the command";
  }
  arrange();
  showTraces();
}

function show(k) {
  open = k;
  $("open-number").textContent = k + 1;
  details.forEach((each, j) => (each.hidden = j !== k));
  cards.forEach((card, j) => card.setAttribute("aria-current", j === k));
  if ($("which-components").value !== "open") $("which-components").value = k - (k % N_LANES);
  drawSpectrum(k);
  showTraces();
}

function enlarge(isLarge) {
  $("spectrum-panel").classList.toggle("enlarged", isLarge);
  $("enlarge").setAttribute("aria-expanded", isLarge);
  $("enlarge").textContent = isLarge ? "Close" : "Enlarge";
}

function on(type, selector, handle) {
  document.addEventListener(type, ({ target }) => {
    const control = target.closest(selector);
    if (control) handle(control);
  });
}

on("change", "[data-tick], [data-kind]", box => {
  const [set, item] = box.dataset.kind ? [kinds, box.dataset.kind] : [ticked, Number(box.dataset.tick)];
  box.checked ? set.add(item) : set.delete(item);
  showTicks();
});
on("click", "#untick", () => (ticked.clear(), kinds.clear(), showTicks()));
on("click", "[data-open]", control => {
  show(Number(control.dataset.open));
  $("inspector").scrollIntoView({ block: "nearest" });
});
on("click", "[data-step]", button => {
  const shown = shownCards(), step = Number(button.dataset.step), at = shown.indexOf(open);
  if (shown.length) show(shown.at(at < 0 ? 0 : (at + step) % shown.length));
});
on("change", "#filter, #sort", arrange);
on("change", "#which-components, #which-channels", showTraces);
on("click", "[data-zoom]", button => {
  const middle = (range.start + range.end) / 2;
  const reach = Math.min(lastTime - firstTime, (button.dataset.zoom * (range.end - range.start)) / 2);
  look(middle - reach, middle + reach);
});
on("input", ".position", slider => {
  const width = range.end - range.start, start = firstTime + slider.value * (lastTime - firstTime - width);
  look(start, start + width);
});
on("change", "#go-to", select => {
  if (select.value) look(...numbers(select.value).map(timeOf));
  select.value = "";
});
on("click", "[data-event]", link => {
  const [first, peak, last, k, j] = numbers(link.dataset.event);
  const reach = Math.max(100, 1.5 * (peak - first), 1.5 * (last - peak));
  $("which-channels").value = j - (j % N_LANES);
  show(k);
  look(timeOf(peak - reach), timeOf(peak + reach));
});
on("click", "#enlarge", button => enlarge(button.getAttribute("aria-expanded") !== "true"));
addEventListener("keydown", ({ key }) => key === "Escape" && enlarge(false));
on("click", "#whole-spectrum", () => {
  const [start, end] = spectrum.plot.x_range.bounds;
  spectrum.plot.x_range.setv({ start, end });
});
on("click", "[data-copy]", async button => {
  try {
    await navigator.clipboard.writeText($("command").textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served over plain HTTP may not write to the clipboard.
    getSelection().selectAllChildren($("command"));
    $("command").scrollIntoView({ block: "center" });
    button.textContent = "Press Ctrl+C to copy";
  }
});
on("change", "#theme", select => (document.documentElement.dataset.theme = select.value));

if (nComponents <= N_LANES) $("which-components").value = 0;
if (data.names.length <= N_LANES) $("which-channels").value = 0;
const [lastTicked, lastKinds] = remembered();
lastTicked.forEach(k => ticked.add(k));
lastKinds.filter(kind => named[kind]).forEach(kind => kinds.add(kind));
look(firstTime, timeOf(data.firstView));
showTicks();
show(open);
document.body.dataset.ready = true;
