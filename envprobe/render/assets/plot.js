// Draws the lanes on a canvas. Sizes are in CSS pixels.

const TOP = 22; // above the lanes, for the names of the bands
const BOTTOM = 20; // below them, for the axis
const TALLEST_LANE = 26;
const TALLEST_PLOT = 520;
const THINNEST_LANE = 2; // of thinner ones, only a sample is drawn
const THINNEST_WITH_DETAIL = 6; // textures and resets
const THINNEST_WITH_LETTERS = 14;
const NARROWEST_EPISODE = 4; // the resets of narrower ones are faint, or they would hide the bars
const WIDEST_RESET = 3;
const LETTER_BOX = { width: 12, height: 13 };
const NAME_SPACING = 15;
const BAND_LINE_SPACING = 12;
const AXIS_SPACING = 90;
const PIN_RADIUS = 9;
const FONT = "12px system-ui, sans-serif";
// Over a reset, for each Cause in model/summary.py. The usual one, an episode's end, has none.
const LETTERS = ["F", "", "P", "R", "E", "U", "T"];
// Each of ENDINGS has a texture as well as a colour: the pixels of a tile that are made lighter.
const TILE = 8;
const TEXTURES = [
  () => false,
  (x, y) => (x + y) % TILE < 2,
  (x, y) => (x + y) % TILE === 0 || x === y,
  (x, y) => y % 4 === 1,
  (x, y) => x % 4 < 2 && y % 4 < 2,
  (x, y) => x % 4 === 0 && y % 4 === 0,
];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The first of 1, 2, 5, 10, 20 ... that is at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return [1, 2, 5, 10].map((digit) => digit * power).find((step) => step >= least);
}

function gapBetweenLanes(laneHeight) {
  if (laneHeight >= 12) return 4;
  return laneHeight >= 4 ? 1 : 0;
}

class Plot {
  constructor(figure, lanes) {
    this.figure = figure;
    this.lanes = lanes;
    this.canvas = figure.querySelector("canvas");
    this.pen = this.canvas.getContext("2d");
    this.height = Math.min(lanes.count * TALLEST_LANE, TALLEST_PLOT);
    this.canvas.style.height = `${TOP + this.height + BOTTOM}px`;
    this.longestName = lanes.names.reduce((a, b) => (b.length > a.length ? b : a));
    // What is shown: `span` calls from `x`, and `rows` lanes from `row`.
    this.view = { x: 0, span: lanes.width, row: 0, rows: lanes.count };
    for (const pin of lanes.pins) pin.x = lanes.xOf(pin.lane, pin.call - 0.5);
  }

  // Takes the colours from the page's theme.
  readColours() {
    const style = getComputedStyle(this.figure);
    this.colour = (name) => style.getPropertyValue(`--${name}`).trim() || style.color;
    this.ink = this.colour("ink");
    this.paper = this.colour("paper");
    this.solids = ENDINGS.map((ending) => this.colour(ending.name));
    this.patterns = this.solids.map((colour, index) => this.pattern(colour, TEXTURES[index]));
  }

  pattern(colour, isLighter) {
    const tile = element("canvas", { width: TILE, height: TILE });
    const pen = tile.getContext("2d");
    pen.fillStyle = colour;
    pen.fillRect(0, 0, TILE, TILE);
    Object.assign(pen, { fillStyle: this.paper, globalAlpha: 0.75 });
    for (let y = 0; y < TILE; y++) {
      for (let x = 0; x < TILE; x++) if (isLighter(x, y)) pen.fillRect(x, y, 1, 1);
    }
    return this.pen.createPattern(tile, "repeat");
  }

  pixelOf(x) {
    return this.left + ((x - this.view.x) / this.view.span) * this.width;
  }

  topOf(lane) {
    return TOP + ((lane - this.view.row) / this.view.rows) * this.height;
  }

  // Of the lanes that share a row of pixels, the one that is drawn: a notable one, or the first.
  drawnFor(lane) {
    const first = lane - (lane % this.lanesPerRow);
    const { notable } = this.lanes;
    const next = notable[firstAbove(notable, first - 1, 0, notable.length)];
    return next < first + this.lanesPerRow ? next : first;
  }

  draw() {
    const { canvas, pen, view, lanes } = this;
    const ratio = window.devicePixelRatio || 1;
    canvas.width = canvas.clientWidth * ratio;
    canvas.height = canvas.clientHeight * ratio;
    pen.scale(ratio, ratio);
    Object.assign(pen, { font: FONT, textBaseline: "middle" });
    this.left = Math.ceil(pen.measureText(this.longestName).width) + 14;
    this.width = Math.max(canvas.clientWidth - this.left - 1, 1);
    this.laneHeight = this.height / view.rows;
    // The work follows the pixels, not the size of the trace.
    this.lanesPerRow = Math.ceil(THINNEST_LANE / this.laneHeight);

    const first = Math.floor(view.row);
    const stop = Math.min(Math.ceil(view.row + view.rows), lanes.count);
    this.drawLanes(first, stop);
    this.drawNames(first, stop);
    this.drawBands();
    this.drawAxis();
    this.drawPins();
    const sampled = this.lanesPerRow > 1 ? `, 1 in ${this.lanesPerRow} drawn` : "";
    this.figure.querySelector("output").textContent =
      `calls ${Math.floor(view.x) + 1} to ${Math.ceil(view.x + view.span)}, ` +
      `${stop - first} of ${plural(lanes.count, "lane")}${sampled}`;
  }

  drawLanes(first, stop) {
    const { pen, lanesPerRow } = this;
    const gap = gapBetweenLanes(this.laneHeight);
    pen.save();
    pen.beginPath();
    pen.rect(this.left, TOP, this.width, this.height);
    pen.clip();
    for (let lane = first - (first % lanesPerRow); lane < stop; lane += lanesPerRow) {
      const rowTop = Math.round(this.topOf(lane));
      const height = Math.round(this.topOf(lane + lanesPerRow)) - rowTop - gap;
      const top = rowTop + Math.floor(gap / 2);
      const { blocks, resets } = this.layOut(this.drawnFor(lane));
      const hasDetail = height >= THINNEST_WITH_DETAIL;
      for (const block of blocks) {
        pen.fillStyle = hasDetail ? this.patterns[block.ending] : this.solids[block.ending];
        pen.fillRect(block.left, top, block.right - block.left, height);
      }
      if (hasDetail) this.drawResets(resets, top, height);
      if (height >= THINNEST_WITH_LETTERS) this.drawLetters(resets, top);
    }
    pen.restore();
  }

  // The visible part of a lane, in pixels: its resets, and blocks of episodes with one ending.
  // It goes on by an episode or by a pixel, whichever is longer.
  layOut(lane) {
    const { lanes, view } = this;
    const pixelsPerCall = this.width / view.span;
    const callsPerPixel = 1 / pixelsPerCall;
    const bandStarts = lanes.bandStartCall[lane];
    const blocks = [];
    const resets = [];
    for (let band = lanes.bandAt(view.x); band < lanes.bands.length; band++) {
      if (lanes.bandStartX[band] >= view.x + view.span) break;
      const shift = lanes.bandStartX[band] - bandStarts[band]; // from a call to its x
      const stop = Math.min(bandStarts[band + 1], view.x + view.span - shift);
      let call = Math.max(bandStarts[band], view.x - shift);
      while (call < stop) {
        const bar = lanes.barAt(lane, call);
        const isExact = lanes.hasEqualEpisodes(bar);
        const length = isExact ? lanes.callsIn(bar) / lanes.episodes[bar] : lanes.callsIn(bar);
        const start = call - ((call - lanes.start(bar)) % length);
        const end = Math.min(Math.max(start + length, call + callsPerPixel), stop);

        const ending = lanes.endingOfBar[bar];
        const left = Math.round(this.pixelOf(call + shift));
        const previous = blocks.at(-1);
        if (previous?.ending !== ending || left > previous.right) blocks.push({ ending, left });
        const block = blocks.at(-1);
        block.right = Math.max(Math.round(this.pixelOf(end + shift)), block.left + 1);

        const isAtReset = call < start + Math.max(1, callsPerPixel);
        if (lanes.causes[bar] !== 0 && isAtReset) {
          resets.push({
            left: this.pixelOf(start + shift),
            width: isExact ? pixelsPerCall : 0,
            causes: lanes.causes[bar],
            isFaint: length * pixelsPerCall < NARROWEST_EPISODE,
          });
        }
        call = end;
      }
    }
    return { blocks, resets };
  }

  drawResets(resets, top, height) {
    const { pen } = this;
    pen.fillStyle = this.ink;
    for (const reset of resets) {
      pen.globalAlpha = reset.isFaint ? 0.4 : 1;
      const width = Math.max(Math.round(reset.width), 1);
      if (width > WIDEST_RESET) {
        const centred = reset.left + (width - WIDEST_RESET) / 2;
        pen.clearRect(Math.round(reset.left), top, width, height);
        pen.fillRect(Math.round(centred), top, WIDEST_RESET, height);
      } else {
        pen.fillRect(Math.round(reset.left), top, Math.min(width, 2), height);
      }
    }
    pen.globalAlpha = 1;
  }

  drawLetters(resets, top) {
    const { pen } = this;
    const { width, height } = LETTER_BOX;
    let freeFrom = -Infinity;
    Object.assign(pen, { font: `bold ${FONT}`, textAlign: "center" });
    for (const reset of resets) {
      const letter = LETTERS.find((each, cause) => each !== "" && hasBit(reset.causes, cause));
      const toCentre = reset.width > WIDEST_RESET ? (reset.width - width) / 2 : 0;
      const x = Math.max(reset.left + toCentre, this.left);
      if (letter === undefined || x < freeFrom) continue;
      pen.fillStyle = this.ink;
      pen.fillRect(Math.round(x), top, width, height);
      pen.fillStyle = this.paper;
      pen.fillText(letter, Math.round(x) + width / 2, top + Math.ceil(height / 2));
      freeFrom = x + 2 * width;
    }
    pen.font = FONT;
  }

  drawNames(first, stop) {
    const { pen, lanes } = this;
    const step = roundStep(NAME_SPACING / this.laneHeight);
    Object.assign(pen, { fillStyle: this.colour("faint"), textAlign: "right" });
    for (let lane = first - (first % step); lane < stop; lane += step) {
      const y = this.topOf(lane + 0.5);
      if (y >= TOP && y <= TOP + this.height) pen.fillText(lanes.names[lane], this.left - 8, y);
    }
  }

  // A line at the start of each band, and its name, as far as there is room.
  drawBands() {
    const { pen, lanes } = this;
    const right = this.left + this.width;
    let freeFrom = 0;
    let lastLine = -Infinity;
    Object.assign(pen, { fillStyle: this.ink, textAlign: "left" });
    for (const [band, name] of lanes.bands.entries()) {
      const from = this.pixelOf(lanes.bandStartX[band]);
      const to = this.pixelOf(lanes.bandStartX[band + 1]);
      if (to <= this.left || from >= right || to === from) continue;
      if (from >= this.left && from - lastLine >= BAND_LINE_SPACING) {
        pen.fillRect(Math.round(from) - 1, 4, 2, TOP + this.height - 4);
        lastLine = from;
      }
      const nameStart = Math.max(from, this.left) + 5;
      const nameWidth = pen.measureText(name).width;
      const nameEnd = nameStart + nameWidth;
      const setupHidesFirstIteration = band === 0 && nameEnd > to;
      if (nameStart < freeFrom || nameEnd > right || setupHidesFirstIteration) continue;
      pen.clearRect(nameStart - 3, 0, nameWidth + 6, TOP - 1);
      pen.fillText(name, nameStart, TOP / 2);
      freeFrom = nameEnd + BAND_LINE_SPACING;
      // No line may cross a name that is wider than its band.
      lastLine = Math.max(lastLine, to - from < nameWidth ? nameEnd - BAND_LINE_SPACING : from);
    }
  }

  drawAxis() {
    const { pen, view } = this;
    const step = roundStep((view.span * AXIS_SPACING) / this.width);
    const bottom = TOP + this.height;
    pen.fillStyle = this.colour("faint");
    for (let x = Math.ceil(view.x / step) * step; x <= view.x + view.span; x += step) {
      const pixel = Math.round(this.pixelOf(x));
      const isAtRightEdge = pixel > this.left + this.width - 25;
      pen.fillRect(pixel, bottom, 1, 4);
      pen.textAlign = isAtRightEdge ? "right" : "center";
      pen.fillText(x, pixel, bottom + 12);
    }
  }

  // Also sets `drawnPins`, for the pointer.
  drawPins() {
    const { pen } = this;
    const overlaps = (x, y) =>
      this.drawnPins.some((other) => Math.hypot(other.x - x, other.y - y) < 2 * PIN_RADIUS);
    this.drawnPins = [];
    Object.assign(pen, { font: `bold ${FONT}`, textAlign: "center", lineWidth: 2 });
    for (const [index, pin] of this.lanes.pins.entries()) {
      let x = this.pixelOf(pin.x);
      const y = this.topOf(pin.lane + 0.5);
      if (x < this.left || x > this.left + this.width) continue;
      if (y < TOP - this.laneHeight / 2 || y > TOP + this.height) continue;
      while (overlaps(x, y)) x += 3; // findings at one place stand side by side
      this.drawnPins.push({ pin, x, y });
      const hasOwnColour = ["error", "warning"].includes(pin.severity);
      pen.fillStyle = this.colour(hasOwnColour ? pin.severity : "note");
      pen.strokeStyle = this.paper;
      pen.beginPath();
      pen.arc(x, y, PIN_RADIUS, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
      pen.fillStyle = this.paper;
      pen.fillText(index + 1, x, y + 1);
    }
  }
}
