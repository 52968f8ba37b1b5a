// The tooltip: what each run was doing at the cursor.
/* global data, GAP, byId, make, makeKey, firstFrom, errorNear, clamp */
/* global size, duration, timeLabel, valueAt, valueLabel */
/* exported allCalls, paintTip */

const BARS_NAMED = 3;
const LINE_CHARACTERS = 120;
const TIP_GAP = 12;
const CLEAR_BELOW_CURSOR = 100; // pixels of a narrow chart
const SPIKE_FROM = 1.05; // times the value at the cursor

/**
 * @typedef {{t: number, y: number, run?: Run, panel?: string, line?: Line, call?: Call,
 *     hidesTip?: boolean}} Cursor
 *     With a run, it is about that one alone; a line or call is named in preference to others.
 * @typedef {(string|Node)[]} Fact one line of the tooltip
 */

/** @param {Run} run @returns {Call[]} */
function allCalls(run) {
    return run.calls.concat(...run.functions.map(row => row.calls));
}

/** Names the largest process at a time. Thinning may have lost its name. @param {Run} run */
function leaderLabel({leaders}, t) {
    const [start, ns, label, pid] = leaders[firstFrom(leaders, t + 0.5) - 1] || [];
    return t <= start + ns / 1000 + 1 ? `largest: ${label || 'process'} (${pid})` : 'largest process';
}

/**
 * A series' value at a time, with its peak nearby if that is higher: a spike is one pixel wide.
 * @param {Run} run @param {Series} series @param {number} t @param {number} tolerance @returns {Fact[]}
 */
function reading(run, series, t, tolerance) {
    const {points} = series;
    const at = firstFrom(points, t + 0.5) - 1;
    if (at < 0 || t > series.end + tolerance || points[at][1] === GAP) return [];
    const highest = points
        .slice(Math.min(at, firstFrom(points, t - tolerance)), firstFrom(points, t + tolerance + 0.5))
        .reduce((most, point) => (point[3] || point[1]) > (most[3] || most[1]) ? point : most, points[at]);
    const [value, peak] = [valueAt(series, t), highest[3] || highest[1]];
    const name = series.largest ? leaderLabel(run, t) : series.name;
    const fact = [makeKey(series.colour, false), `${name} `, make('b', '', valueLabel(series, value))];
    if (peak <= value * SPIKE_FROM || data.panels[series.panel].sloped) return [fact];
    const other = series.largest ? leaderLabel(run, highest[0]) : name;
    return [[...fact, ` (up to ${valueLabel(series, peak)} nearby${other === name ? '' : `, ${other}`})`]];
}

/** @param {Run} run @param {Call} call */
function callLabel(run, [, ns, name, , , bytes, bytesWord, tid, status, stack]) {
    const site = run.sites.find(([id]) => id === stack);
    return [`${name} ${duration(ns / 1000)}`, bytes !== null && size(bytes) + bytesWord,
        tid !== null && `thread ${tid}`, site && `from ${site[1]}`, status]
        .filter(Boolean).join(', ');
}

/** @param {Line} line */
function lineLabel([, number, text]) {
    const characters = [...text];
    return `line ${number}: ${characters.slice(0, LINE_CHARACTERS).join('')}` +
        (characters.length > LINE_CHARACTERS ? '…' : '');
}

/**
 * @param {Run} run @param {Cursor} cursor @param {number} tolerance how far from the cursor an event may be
 * @param {boolean} isBrief to give the values of one panel only @returns {Fact[]}
 */
function describe(run, {t, line, call, panel = data.panels[0].name}, tolerance, isBrief) {
    const failure = run.failure && t >= run.end - tolerance ? [[run.failure]] : [];
    if (t < run.start - tolerance || t > run.end + tolerance) return [['not running'], ...failure];
    const here = bars => bars
        .filter(([start, ns]) => start <= t + tolerance && start + ns / 1000 >= t - tolerance)
        .sort((a, b) => (b === call) - (a === call) || b[1] - a[1]);
    const calls = here(allCalls(run));
    line = line || errorNear(run, t, tolerance) || run.lines[firstFrom(run.lines, t + 0.5) - 1];
    const curves = run.series.filter(series => !isBrief || data.panels[series.panel].name === panel);
    return [...curves.flatMap(series => reading(run, series, t, tolerance)), ...failure, ...[
        ...here(run.phases).slice(0, BARS_NAMED).map(bar => `phase ${bar[2]}, ${duration(bar[1] / 1000)}`),
        ...here(run.marks).slice(0, BARS_NAMED).map(mark => `mark ${mark[2]}`),
        ...calls.slice(0, BARS_NAMED).map(each => callLabel(run, each)),
        calls.length > BARS_NAMED && `and ${calls.length - BARS_NAMED} more calls here`,
        run.unseen && run.caption,
        line && lineLabel(line),
    ].filter(Boolean).map(words => [words])];
}

/** On a narrow chart there is no room beside the cursor. It goes under or over what is in sight. */
function dockTip(tip, chart, cursor) {
    const windowTop = -chart.canvas.getBoundingClientRect().top;
    const under = Math.min(chart.height, windowTop + innerHeight - tip.offsetHeight);
    const isClear = under >= Math.min(cursor.y + CLEAR_BELOW_CURSOR, chart.height);
    tip.style.left = '0';
    tip.style.top = `${isClear ? under : Math.max(-tip.offsetHeight, windowTop)}px`;
}

/** Beside the cursor where there is room, and always within the chart's width and the window. */
function placeTip(tip, chart, cursor) {
    const x = chart.x(cursor.t);
    tip.style.left = '0';
    const {offsetWidth: width, offsetHeight: height} = tip;
    const left = x + TIP_GAP + width <= chart.width ? x + TIP_GAP : x - TIP_GAP - width;
    tip.style.left = `${clamp(left, 0, chart.width - width - 1)}px`;
    const chartTop = chart.canvas.getBoundingClientRect().top;
    const lowest = Math.min(chart.height, innerHeight - chartTop) - height - 2;
    const top = cursor.y <= lowest ? cursor.y : cursor.y - height - 2 * TIP_GAP;
    tip.style.top = `${clamp(top, Math.max(Math.min(-chartTop, lowest), 0), lowest)}px`;
}

/** @param {Chart} chart @param {?Cursor} cursor */
function paintTip(chart, cursor) {
    const tip = byId('tip');
    byId('cursor').hidden = !cursor || !chart.shows(cursor.t);
    tip.hidden = byId('cursor').hidden || cursor.hidesTip;
    if (cursor) byId('cursor').style.left = `${chart.x(cursor.t)}px`;
    if (tip.hidden) return;
    const tolerance = 2 * (chart.to - chart.from) / chart.span;
    const runs = cursor.run ? [cursor.run] : data.runs.filter(run => !run.faint);
    const facts = runs.flatMap(run => {
        const own = describe(run, cursor, tolerance, chart.isNarrow);
        return run.label ? [[make('b', 'run', run.label)], ...own.map(fact => ['    ', ...fact])] : own;
    });
    tip.replaceChildren(make('b', '', timeLabel(cursor.t, Math.min(tolerance, 1000))),
        ...facts.flatMap(fact => ['\n', make('span', '', ...fact)]));
    tip.classList.toggle('docked', chart.isNarrow);
    (chart.isNarrow ? dockTip : placeTip)(tip, chart, cursor);
}
