// The recorded data, and words for its numbers. The page's scripts are joined into one, in the
// order model, draw, output, page.
'use strict';
/* exported data, byId, firstFrom, clamp, duration, timeLabel, describe */

/**
 * Times are microseconds on the common axis. Sizes in series are KiB; CPU is thousandths of a core.
 * @typedef {[t: number, last: number, low?: number, high?: number]} Point
 * @typedef {{name: string, panel: number, colour: string, stroke: 'thin'|'filled'|'dashed',
 *     layer: number, points: Point[]}} Series
 * @typedef {[t: number, ns: number, name: string, lane: number]} Phase
 * @typedef {[t: number, ns: number, name: string, op: string, colour: string, bytes: ?number,
 *     bytesWord: string, tid: ?number, trouble: string, stack: ?number]} Call
 * @typedef {[step: number, unit: number, suffix: string]} Step between ticks
 * @typedef {[colour: string, words: string, dashed: boolean][]} Legend
 * @typedef {{name: string, valueSuffix?: string, leastPeak: number, ticks: number, height: number,
 *     axis: Step[], legend: Legend}} Panel
 * @typedef {[t: number, number: number, text: string, isError: 0|1]} Line
 * @typedef {{label: string, colour: string, faint: boolean, lanes: number, start: number,
 *     end: number, blind: boolean, caption: string, series: Series[], calls: Call[],
 *     phases: Phase[], marks: Phase[], lines: Line[],
 *     sites: [stack: number, words: string][]}} Run
 */

/** @param {string} id @returns {HTMLElement} */
function byId(id) {
    return document.getElementById(id);
}

/**
 * `crowdRow` is the height of each run's one row where there are many runs, and otherwise 0.
 * @type {{end: number, crowdRow: number, caveats: string, linesThinned: boolean, axis: Step[],
 *     legend: Legend, panels: Panel[], runs: Run[]}}
 */
const data = JSON.parse(byId('data').textContent);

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

/** @param {Panel} panel @param {number} value */
function valueLabel({valueSuffix, axis: [[, unit]]}, value) {
    return valueSuffix ? Number((value / unit).toFixed(2)) + valueSuffix : size(value * 1024);
}

/**
 * A series' value at a time, with its peak nearby if that is higher: a spike is one pixel wide.
 * @param {Series} series @param {number} t @param {number} slack
 */
function reading({name, panel, points}, t, slack) {
    const at = firstFrom(points, t + 0.5) - 1;
    if (at < 0) return [];
    const near = points.slice(Math.min(at, firstFrom(points, t - slack)),
        firstFrom(points, t + slack + 0.5));
    const peak = valueLabel(data.panels[panel], Math.max(...near.map(point => point[3] || point[1])));
    const value = valueLabel(data.panels[panel], points[at][1]);
    return [`${name} ${value}` + (peak === value ? '' : ` (up to ${peak} nearby)`)];
}

/** @param {Run} run @param {Call} call */
function callWords(run, [, ns, name, , , bytes, bytesWord, tid, trouble, stack]) {
    const site = run.sites.find(([id]) => id === stack);
    return [`${name} ${duration(ns / 1000)}`, bytes !== null && size(bytes) + bytesWord,
        tid !== null && `thread ${tid}`, site && `from ${site[1]}`, trouble]
        .filter(Boolean).join(', ');
}

/**
 * What a run was doing at a time, as lines of text.
 * @param {Run} run @param {number} t @param {number} slack how far off still counts
 * @returns {string[]}
 */
function describe(run, t, slack) {
    if (t < run.start - slack || t > run.end + slack) return ['not running'];
    const here = bars => bars.filter(([start, ns]) =>
        start <= t + slack && start + ns / 1000 >= t - slack)
        .sort((a, b) => b[1] - a[1]).slice(0, 3);
    const line = run.lines[firstFrom(run.lines, t + 0.5) - 1];
    return [
        ...run.series.flatMap(series => reading(series, t, slack)),
        ...here(run.phases).map(([, ns, name]) => `phase ${name}, ${duration(ns / 1000)}`),
        ...here(run.marks).map(mark => `mark ${mark[2]}`),
        ...here(run.calls).map(call => callWords(run, call)),
        ...run.blind ? [run.caption] : [],
        ...line ? [`line ${line[1]}: ${line[2].slice(0, 80)}`] : [],
    ];
}
