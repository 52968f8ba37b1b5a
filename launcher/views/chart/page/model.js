// The recorded data, and labels for its numbers. The page's scripts are joined into one, in the
// order model, canvas, draw, tip, output, flame, page.
'use strict';
/* exported data, GAP, ERROR_KIND, byId, make, makeKey, firstFrom, nearest, errorNear, clamp */
/* exported size, duration, timeLabel, valueAt, valueLabel, VALUE_LABELS */

/**
 * Times are microseconds on the common axis. Sizes in series are KiB; CPU is thousandths of a core.
 * @typedef {[t: number, last: number, low?: number, high?: number]} Point `last` may be GAP
 * @typedef {{name: string, panel: number, colour: string, stroke: 'thin'|'filled'|'plain'|'dashed',
 *     layer: number, end: number, hidden: boolean, largest: boolean, points: Point[]}} Series
 * @typedef {[t: number, ns: number, label: string, pid: number]} Leader the largest process
 * @typedef {[t: number, ns: number, name: string, lane: number]} Phase
 * @typedef {[t: number, ns: number, name: string, op: string, colour: string, bytes: ?number,
 *     bytesWord: string, tid: ?number, status: string, stack: ?number]} Call
 * @typedef {[step: number, unit: number, suffix: string]} Step between ticks
 * @typedef {[colour: string, words: string, dashed: boolean][]} Legend
 * @typedef {{name: string, unit: string, leastPeak: number, ticks: number, height: number,
 *     sloped: boolean, axis: Step[], legend: Legend}} Panel
 * @typedef {[t: number, number: number, text: string, kind: number]} Line
 * @typedef {{label: string, colour: string, faint: boolean, lanes: number, start: number,
 *     end: number, unseen: boolean, caption: string, failure: string, series: Series[],
 *     calls: Call[], functions: {name: string, calls: Call[]}[], phases: Phase[], marks: Phase[],
 *     leaders: Leader[], lines: Line[], sites: [stack: number, words: string][]}} Run
 * @typedef {{run: number, colour: string, label: string, t?: number, peak?: number,
 *     missed: boolean}} Callout a peak, or without `peak` a failure
 */

/** @param {string} id @returns {HTMLElement} */
function byId(id) {
    return document.getElementById(id);
}

/**
 * An element. Its content is never read as markup.
 * @param {string} tag @param {string} className @param {...(string|Node)} content
 */
function make(tag, className, ...content) {
    const element = document.createElement(tag);
    element.className = className;
    element.append(...content);
    return element;
}

/** A legend's sample of a curve. @param {string} colour @param {boolean} dashed */
function makeKey(colour, dashed) {
    const key = make('i', dashed ? 'key dashed' : 'key');
    key.style.color = `var(--${colour})`;
    return key;
}

/**
 * `compactRow` is the height of each run's one row where there are many runs, and otherwise 0.
 * @type {{end: number, compactRow: number, caveats: string, missingLines: string, axis: Step[],
 *     legend: Legend, callouts: Callout[], panels: Panel[], lineColours: string[], runs: Run[],
 *     flames: Flame[]}}
 */
const data = JSON.parse(byId('data').textContent);
for (const run of data.runs)
    for (const line of run.lines) line[0] += run.start; // stored from the run's own start, for brevity

const GAP = -1; // the value is not known from here on
const ERROR_KIND = 2; // as in enum line_kind
const CLOCK_TIMES_FROM = 600e6; // a longer run has its times as h:mm:ss

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
    return Math.max(low, Math.min(high, value));
}

/**
 * The index of the first item at or after a time.
 * @param {[number, ...*][]} items @param {number} t
 */
function firstFrom(items, t) {
    let low = 0;
    let high = items.length;
    while (low < high) {
        const middle = (low + high) >> 1;
        if (items[middle][0] < t) low = middle + 1;
        else high = middle;
    }
    return low;
}

/**
 * Of the wanted items between two times, the one that is nearest to `t`.
 * @template {[number, ...*]} Item @param {Item[]} items @returns {Item|undefined}
 */
function nearest(items, t, from, to, wanted) {
    return items.slice(firstFrom(items, from), firstFrom(items, to + 1)).filter(wanted).reduce(
        (best, item) => best && Math.abs(best[0] - t) <= Math.abs(item[0] - t) ? best : item, undefined);
}

/** An error's tick is drawn over those of many other lines, so pointing at it means the error. */
function errorNear(run, t, reach) {
    return nearest(run.lines, t, t - reach, t + reach, line => line[3] === ERROR_KIND);
}

/** @param {number} bytes */
function size(bytes) {
    const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
    const unit = clamp(Math.floor(Math.log2(bytes || 1) / 10), 0, units.length - 1);
    return `${Number((bytes / 1024 ** unit).toFixed(1))} ${units[unit]}`;
}

/** @param {number} us */
function duration(us) {
    const [unit, name] = [[3.6e9, 'h'], [6e7, 'min'], [1e6, 's'], [1e3, 'ms']]
        .find(([length]) => us >= length * (length > 1e6 ? 2 : 1)) || [1, 'µs'];
    return `${Number((us / unit).toPrecision(3))} ${name}`;
}

/**
 * A time on the axis, with the digits that tell it from one `step` away.
 * @param {number} t @param {number} step
 */
function timeLabel(t, step) {
    const digits = clamp(Math.ceil(6 - Math.log10(step) - 1e-9), 0, 6);
    const seconds = Number((t / 1e6).toFixed(digits));
    if (data.end < CLOCK_TIMES_FROM) return `${seconds.toFixed(digits)} s`;
    const minutes = String(Math.floor(seconds / 60) % 60).padStart(2, '0');
    const rest = (seconds % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, '0');
    return `${Math.floor(seconds / 3600)}:${minutes}:${rest}`;
}

/** The curve's height, at a time no earlier than its first point. @param {Series} series */
function valueAt({panel, points}, t) {
    const at = firstFrom(points, t + 0.5) - 1;
    const [[start, value], next] = [points[at], points[at + 1]];
    if (!next || !data.panels[panel].sloped) return value;
    return value + ((next.length > 2 ? next[2] : next[1]) - value) * (t - start) / (next[0] - start);
}

const VALUE_LABELS = {
    size: kib => size(kib * 1024),
    cores: thousandths => `${Number((thousandths / 1000).toFixed(2))} cores`,
    percent: value => `${value}%`,
    time: duration,
};

/** @param {Series} series @param {number} value */
function valueLabel(series, value) {
    return VALUE_LABELS[data.panels[series.panel].unit](value);
}
