"use strict";
// The timeline's data: it unpacks the bars, and finds what lies at a place.

// In the order of ENDING_BITS in model/lanes.py. `name` is also that of a colour in page.css.
const ENDINGS = [
  { name: "terminated", words: "terminated" },
  { name: "truncated", words: "truncated" },
  { name: "both", words: "both flags" },
  { name: "cut_off", words: "cut off by a reset" },
  { name: "running", words: "still running" },
  { name: "mixed", words: "several endings" }, // for a bar whose episodes ended in several ways
];
const MIXED = ENDINGS.length - 1;

// In sorted values: the first index in [low, high) whose value is above `value`, or else `high`.
function firstAbove(values, value, low, high) {
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (values[middle] > value) high = middle;
    else low = middle + 1;
  }
  return low;
}

const hasBit = (bits, index) => (bits & (1 << index)) !== 0;
const namesOfBits = (bits, names) => names.filter((_, index) => hasBit(bits, index)).join(", ");
const plural = (count, noun) => (count === 1 ? `1 ${noun}` : `${count} ${noun}s`);

// A bar's index into ENDINGS.
function endingOf(bits) {
  const index = Math.log2(bits);
  return Number.isInteger(index) ? index : MIXED;
}

// Undoes _pack in render/html_timeline.py.
async function unpack(packed) {
  const deflated = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Response(deflated).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const lineEnd = bytes.indexOf("\n".charCodeAt(0));
  const data = JSON.parse(new TextDecoder().decode(bytes.subarray(0, lineEnd)));
  let position = lineEnd + 1;
  for (const [name, length, width] of data.columns) {
    const column = new Float64Array(length);
    for (let byte = 0; byte < width; byte++) {
      const worth = 256 ** byte;
      for (let index = 0; index < length; index++) column[index] += bytes[position++] * worth;
    }
    data[name] = column;
  }
  return data;
}

// A `call` counts along one lane. An `x` is shared by all: each band is as wide as its busiest
// lane. A `bar` is an index into the columns steps, resets, episodes, longest, endings and causes.
class Lanes {
  constructor(data) {
    Object.assign(this, data);
    this.count = this.names.length;
    this.placeBands();
    this.placeBars();
    this.endingOfBar = Uint8Array.from(this.endings, endingOf);
  }

  // Sets where each band starts: as a call of each lane, and as an x.
  placeBands() {
    const bandCount = this.bands.length;
    const widths = new Float64Array(bandCount);
    this.bandStartCall = this.names.map((_, lane) => {
      const starts = new Float64Array(bandCount + 1);
      for (let band = 0; band < bandCount; band++) {
        const calls = this.calls[lane * bandCount + band];
        starts[band + 1] = starts[band] + calls;
        widths[band] = Math.max(widths[band], calls);
      }
      return starts;
    });
    this.bandStartX = new Float64Array(bandCount + 1);
    for (let band = 0; band < bandCount; band++) {
      this.bandStartX[band + 1] = this.bandStartX[band] + widths[band];
    }
    this.width = Math.max(this.bandStartX[bandCount], 1);
  }

  // Sets each lane's first bar, and each bar's last call and the number of its first episode.
  placeBars() {
    this.firstBar = [0];
    this.ends = new Float64Array(this.steps.length);
    this.firstEpisode = new Float64Array(this.steps.length);
    for (let lane = 0; lane < this.count; lane++) {
      this.firstBar.push(this.firstBar[lane] + this.barCounts[lane]);
      let end = 0;
      let episode = 1;
      for (let bar = this.firstBar[lane]; bar < this.firstBar[lane + 1]; bar++) {
        end += this.callsIn(bar);
        this.ends[bar] = end;
        this.firstEpisode[bar] = episode;
        if (this.steps[bar] > 0) episode += this.episodes[bar];
      }
    }
  }

  bandAt(x) {
    return Math.max(firstAbove(this.bandStartX, x, 0, this.bands.length) - 1, 0);
  }

  // Null where the lane made fewer calls in that band than the busiest did.
  callAt(lane, x) {
    const band = this.bandAt(x);
    const call = this.bandStartCall[lane][band] + x - this.bandStartX[band];
    return x >= 0 && call < this.bandStartCall[lane][band + 1] ? call : null;
  }

  xOf(lane, call) {
    const band = firstAbove(this.bandStartCall[lane], call, 0, this.bands.length) - 1;
    return this.bandStartX[band] + call - this.bandStartCall[lane][band];
  }

  barAt(lane, call) {
    return firstAbove(this.ends, call, this.firstBar[lane], this.firstBar[lane + 1]);
  }

  callsIn(bar) {
    return this.steps[bar] + this.resets[bar];
  }

  start(bar) {
    return this.ends[bar] - this.callsIn(bar);
  }

  // True if the bar's episodes all have one length, so that each of them can be drawn.
  hasEqualEpisodes(bar) {
    const count = this.episodes[bar];
    if (count === 1) return true;
    return this.resets[bar] === count && this.steps[bar] === count * this.longest[bar];
  }

  // The text for the pointer at this place, or null.
  describe(lane, x) {
    const call = this.callAt(lane, x);
    if (call === null) return null;
    const bar = this.barAt(lane, call);
    const causes = namesOfBits(this.causes[bar], this.causeNames);
    return [
      `${this.names[lane]}, ${this.bands[this.bandAt(x)]}`,
      this.describeEpisodes(bar, call),
      causes ? `reset: ${causes}` : "no reset came before it",
    ].join("\n");
  }

  describeEpisodes(bar, call) {
    const steps = this.steps[bar];
    if (steps === 0) return `${plural(this.resets[bar], "reset")}, and no step`;
    const count = this.episodes[bar];
    const first = this.firstEpisode[bar];
    const endings = namesOfBits(this.endings[bar], ENDINGS.map((ending) => ending.words));
    if (this.hasEqualEpisodes(bar)) {
      const number = first + Math.floor((call - this.start(bar)) / (this.callsIn(bar) / count));
      return `episode ${number}: ${plural(steps / count, "step")}, ${endings}`;
    }
    const lengths = `${plural(steps, "step")}, the longest ${this.longest[bar]}`;
    return `episodes ${first} to ${first + count - 1}: ${lengths}\n${endings}`;
  }
}
