// Adds the legend, zooming, panning and the pointer's tip to the plot, and starts each timeline.

const FEWEST_CALLS = 12; // in view
const FEWEST_CALLS_AROUND_PIN = 60;
const BARS_AROUND_PIN = 6;
const PAN_BY_KEY = 0.2; // of the view
const SWATCH_HEIGHT = 14;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function swatch(fill, width, words) {
  const canvas = element("canvas", { width, height: SWATCH_HEIGHT });
  const pen = canvas.getContext("2d");
  pen.fillStyle = fill;
  pen.fillRect(0, 0, width, SWATCH_HEIGHT);
  return element("span", {}, canvas, words);
}

// A point of the plot is given as `across` and `down`: fractions of its width and height.
class Timeline extends Plot {
  constructor(figure, lanes) {
    super(figure, lanes);
    this.tip = figure.querySelector(".tip");
    this.fewestRows = this.height / TALLEST_LANE;
    this.draggedFrom = null;
    this.isDrawPending = false;
    this.applyTheme();
    this.listenToButtons();
    this.listenToPointer();
    this.listenToKeys();
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.applyTheme();
  }

  applyTheme() {
    this.readColours();
    this.fillLegend();
    this.draw();
  }

  // It lists only the endings and the causes that occur.
  fillLegend() {
    const { lanes } = this;
    const entries = [...new Set(lanes.endingOfBar)]
      .sort()
      .map((ending) => swatch(this.patterns[ending], 24, ENDINGS[ending].words));
    entries.push(swatch(this.ink, WIDEST_RESET, "reset"));
    const causes = lanes.causes.reduce((all, bits) => all | bits, 0);
    for (const [cause, letter] of LETTERS.entries()) {
      if (letter === "" || !hasBit(causes, cause)) continue;
      entries.push(element("span", {}, element("b", {}, letter), ` ${lanes.causeNames[cause]}`));
    }
    this.figure.querySelector(".legend").replaceChildren(...entries);

    const buttons = lanes.pins.map((pin, index) => {
      const label = `Pin ${index + 1}: ${pin.rule} (${pin.severity})`;
      return element("button", { onclick: () => this.goTo(pin) }, label);
    });
    this.figure.querySelector(".pins").replaceChildren(...buttons);
  }

  limitedSpan(span) {
    return clamp(span, Math.min(FEWEST_CALLS, this.lanes.width), this.lanes.width);
  }

  limitedRows(rows) {
    return clamp(rows, this.fewestRows, this.lanes.count);
  }

  // Changes some fields of the view, keeps it inside the lanes, and draws it in the next frame.
  show(change) {
    const view = Object.assign(this.view, change);
    view.span = this.limitedSpan(view.span);
    view.rows = this.limitedRows(view.rows);
    view.x = clamp(view.x, 0, this.lanes.width - view.span);
    view.row = clamp(view.row, 0, this.lanes.count - view.rows);
    this.tip.hidden = true;
    if (this.isDrawPending) return;
    this.isDrawPending = true;
    requestAnimationFrame(() => {
      this.isDrawPending = false;
      this.draw();
    });
  }

  showAll() {
    this.show({ span: this.lanes.width, rows: this.lanes.count });
  }

  goTo(pin) {
    const bar = this.lanes.barAt(pin.lane, pin.call - 0.5);
    const span = Math.max(BARS_AROUND_PIN * this.lanes.callsIn(bar), FEWEST_CALLS_AROUND_PIN);
    const rows = this.fewestRows;
    this.show({ x: pin.x - span / 2, span, row: Math.round(pin.lane - rows / 2), rows });
  }

  // Shows `factor` times as much. The given point stays where it is.
  zoom(factor, { across, down } = { across: 0.5, down: 0.5 }) {
    const { view } = this;
    const span = this.limitedSpan(view.span * factor);
    const rows = this.limitedRows(view.rows * factor);
    const x = view.x + (view.span - span) * across;
    const row = view.row + (view.rows - rows) * down;
    this.show({ x, span, row, rows });
  }

  pan(across, down) {
    const { x, span, row, rows } = this.view;
    this.show({ x: x + span * across, row: row + rows * down });
  }

  pointOf(event) {
    return {
      across: (event.offsetX - this.left) / this.width,
      down: (event.offsetY - TOP) / this.height,
    };
  }

  listenToButtons() {
    this.figure.querySelector("[data-fit]").onclick = () => this.showAll();
    for (const button of this.figure.querySelectorAll("[data-zoom]")) {
      button.onclick = () => this.zoom(Number(button.dataset.zoom));
    }
  }

  listenToPointer() {
    const { canvas } = this;
    canvas.ondblclick = (event) => this.zoom(event.shiftKey ? 3 : 1 / 3, this.pointOf(event));
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // plain scrolling stays the page's
      event.preventDefault();
      // A mouse wheel turns in far larger steps than a touchpad, so they are limited.
      this.zoom(Math.exp(clamp(event.deltaY, -60, 60) / 150), this.pointOf(event));
    };
    canvas.onpointerdown = (event) => {
      this.draggedFrom = this.pointOf(event);
      if (event.isTrusted) canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointerup = canvas.onpointercancel = () => {
      this.draggedFrom = null;
    };
    canvas.onpointerleave = () => {
      this.tip.hidden = true;
    };
    canvas.onpointermove = (event) => {
      if (this.draggedFrom === null) {
        this.showTip(event);
        return;
      }
      const point = this.pointOf(event);
      this.pan(this.draggedFrom.across - point.across, this.draggedFrom.down - point.down);
      this.draggedFrom = point;
    };
  }

  listenToKeys() {
    const actions = {
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      0: () => this.showAll(),
      ArrowLeft: () => this.pan(-PAN_BY_KEY, 0),
      ArrowRight: () => this.pan(PAN_BY_KEY, 0),
      ArrowUp: () => this.pan(0, -PAN_BY_KEY),
      ArrowDown: () => this.pan(0, PAN_BY_KEY),
    };
    this.canvas.onkeydown = (event) => {
      const action = actions[event.key];
      if (!action || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      action();
    };
  }

  // Describes the pins and the episode under the pointer.
  showTip(event) {
    const { view, tip, canvas } = this;
    const { across, down } = this.pointOf(event);
    const paragraphs = this.drawnPins
      .filter(({ x, y }) => Math.hypot(x - event.offsetX, y - event.offsetY) < PIN_RADIUS + 1)
      .map(({ pin }) => `${pin.severity} ${pin.rule}: ${pin.message}`);
    if (across >= 0 && across < 1 && down >= 0 && down < 1) {
      const lane = this.drawnFor(Math.floor(view.row + down * view.rows));
      const episode = this.lanes.describe(lane, view.x + across * view.span);
      if (episode !== null) paragraphs.push(episode);
    }
    tip.textContent = paragraphs.join("\n\n");
    tip.hidden = paragraphs.length === 0;
    tip.style.left = `${clamp(event.offsetX + 14, 0, canvas.clientWidth - tip.offsetWidth)}px`;
    tip.style.top = `${canvas.offsetTop + event.offsetY + 16}px`;
  }
}

async function startTimeline(figure) {
  let data;
  try {
    data = await unpack(figure.dataset.lanes);
  } catch {
    figure.textContent = "This browser cannot unpack the timeline. Try a newer one.";
    return null;
  }
  return new Timeline(figure, new Lanes(data));
}

// Tests wait for `ready`, and drive the timeline that it gives.
for (const figure of document.querySelectorAll(".timeline")) figure.ready = startTimeline(figure);
