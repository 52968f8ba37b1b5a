// Connects pointer, keyboard and buttons to the chart and the output list.
/* global data, byId, firstFrom, clamp, duration, timeLabel */
/* global Chart, FlameGraph, Output, allCalls, paintTip */

const NARROWEST = Math.max(20, data.end / 1e12);
const DRAG_FROM = 5;
const REACH = 3; // pixels from a click, within which it hits a tick
const FINGER_REACH = 12;
const KEYBOARD_TIP_TOP = 36;
const MIDDLE_BUTTON = 1;
const WHEEL_PIXELS_TO_DOUBLE = 200;

const plot = byId('plot');
const overview = byId('overview');
const chart = new Chart();
const flameGraph = data.flames.length ? new FlameGraph(chart) : null;

/** @type {?Cursor} the cursor's position */
let cursor = null;
/** @type {?Cursor} the last click or chosen line, to which the cursor returns */
let anchor = null;
/** @type {?{x: number, from: number, pans: boolean}} where a drag began */
let drag = null;

/** @type {[t: number, cursor: Object][]} where the arrow keys stop: calls, marks, peaks and failures */
const stops = [
    ...data.runs.flatMap(run => [...allCalls(run).map(call => [call[0], {run, call}]),
        ...run.marks.map(([t]) => [t, {run}])]),
    ...data.callouts.filter(callout => callout.t !== undefined)
        .map(callout => [callout.t, {run: data.runs[callout.run]}]),
].sort((a, b) => a[0] - b[0]);

function setCursor(next) {
    cursor = next;
    paintTip(chart, cursor);
}

function hideTip() {
    setCursor(anchor && {...anchor, hidesTip: true});
}

/** Shows an interval, moved and cut to lie within the run. */
function show(from, length = chart.to - chart.from) {
    length = clamp(length, NARROWEST, data.end);
    chart.from = clamp(from, 0, data.end - length);
    chart.to = chart.from + length;
    byId('range').textContent = length === data.end ? `all ${duration(length)}` :
        `${timeLabel(chart.from, length / 100)} to ${timeLabel(chart.to, length / 100)}`;
    overview.classList.toggle('whole', length === data.end);
    byId('thumb').style.left = `${100 * chart.from / data.end}%`;
    byId('thumb').style.width = `${100 * length / data.end}%`;
    chart.paint();
    paintTip(chart, cursor);
    if (flameGraph) flameGraph.update();
}

/** The cursor's time, or else the middle of what is shown. */
function focusTime() {
    return cursor && chart.shows(cursor.t) ? cursor.t : (chart.from + chart.to) / 2;
}

/** @param {number} factor of the length shown */
function zoom(factor) {
    const about = focusTime();
    show(about - (about - chart.from) * factor, (chart.to - chart.from) * factor);
}

/** Moves the cursor, and the view if it must. @param {number} t @param {Object} [more] of a Cursor */
function goTo(t, more) {
    setCursor({t: clamp(t, 0, data.end), y: KEYBOARD_TIP_TOP, ...more});
    if (!chart.shows(t)) show(t - (chart.to - chart.from) / 2);
}

/** Moves by a hundredth of the view, or to a stop that comes sooner. @param {1|-1} direction */
function stepOn(direction) {
    const t = focusTime();
    const step = (chart.to - chart.from) / 100;
    const atStop = cursor && cursor.t === t && cursor.stop !== undefined;
    const stop = atStop ? cursor.stop + direction : firstFrom(stops, t) - (direction < 0 ? 1 : 0);
    if (stops[stop] && Math.abs(stops[stop][0] - t) <= step) goTo(stops[stop][0], {...stops[stop][1], stop});
    else goTo(t + direction * step);
}

const output = new Output(([t, line, run]) => {
    goTo(t, {run, line});
    anchor = cursor;
}, found => {
    chart.found = found;
    chart.paint();
});

/** Marks a place, and selects the line that is nearest. @param {Cursor} at @param {number} pixels */
function pick(at, pixels) {
    const reach = pixels * (chart.to - chart.from) / chart.span;
    const [t, line, run] = output.selectNear(at, reach, chart) || [];
    setCursor(anchor = Math.abs(t - at.t) <= reach && run === at.run ? {...at, line} : at);
}

/** @param {MouseEvent} event @returns {[x: number, y: number]} */
function place(event) {
    const box = plot.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
}

function endDrag() {
    drag = null;
    byId('selection').hidden = true;
    plot.classList.remove('panning');
}

/** @param {number} from where the view began @param {number} pixels */
function pan(from, pixels) {
    show(from + pixels / chart.span * (chart.to - chart.from));
}

plot.addEventListener('pointerdown', event => {
    if (event.button > MIDDLE_BUTTON) return;
    drag = {x: place(event)[0], from: chart.from, pans: event.shiftKey || event.button === MIDDLE_BUTTON};
    plot.classList.toggle('panning', drag.pans);
    plot.setPointerCapture(event.pointerId);
});
plot.addEventListener('mousedown', event => event.button === MIDDLE_BUTTON && event.preventDefault());
plot.addEventListener('pointermove', event => {
    const [x, y] = place(event);
    if (drag && drag.pans) pan(drag.from, drag.x - x);
    setCursor({t: chart.time(x), y: y + 16, ...chart.subjectAt(y)});
    if (!drag || drag.pans) return;
    const ends = [x, drag.x].map(at => chart.x(chart.time(at)));
    const selection = byId('selection');
    selection.hidden = false;
    selection.style.left = `${Math.min(...ends)}px`;
    selection.style.width = `${Math.abs(ends[0] - ends[1])}px`;
});
plot.addEventListener('pointerup', event => {
    const [x, y] = place(event);
    if (drag && !drag.pans) {
        const [from, to] = [Math.min(x, drag.x), Math.max(x, drag.x)].map(at => chart.time(at));
        if (chart.x(to) - chart.x(from) >= DRAG_FROM) show(from, to - from);
        else pick({t: from, y: y + 16, ...chart.subjectAt(y)},
            event.pointerType === 'touch' ? FINGER_REACH : REACH);
    }
    endDrag();
});
plot.addEventListener('pointercancel', endDrag);
plot.addEventListener('dblclick', () => show(0, data.end));

// A finger leaves as soon as it is lifted, so its tooltip stays until something else is touched.
for (const element of [plot, byId('output')])
    element.addEventListener('pointerleave', event => event.pointerType === 'touch' || hideTip());
document.addEventListener('pointerdown', event => plot.contains(event.target) || hideTip());
document.addEventListener('focusout', event => event.relatedTarget === plot || hideTip());

// The plain wheel is left to scroll the page. A pinch on a touchpad comes with Ctrl.
plot.addEventListener('wheel', event => {
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!event.ctrlKey && !sideways) return;
    event.preventDefault();
    if (event.ctrlKey) zoom(2 ** (event.deltaY / WHEEL_PIXELS_TO_DOUBLE));
    else pan(chart.from, event.deltaX || event.deltaY);
}, {passive: false});

/** @param {PointerEvent} event */
function overviewTime(event) {
    const box = overview.getBoundingClientRect();
    return (event.clientX - box.left) / box.width * data.end;
}

let grabbedAt = 0; // where the pointer grabbed the overview's thumb, as a time from its left edge

overview.addEventListener('pointerdown', event => {
    const t = overviewTime(event);
    grabbedAt = event.target === overview ? (chart.to - chart.from) / 2 : t - chart.from;
    overview.setPointerCapture(event.pointerId);
    show(t - grabbedAt);
});
overview.addEventListener('pointermove', event => {
    if (overview.hasPointerCapture(event.pointerId)) show(overviewTime(event) - grabbedAt);
});

plot.addEventListener('keydown', event => {
    const leap = (chart.to - chart.from) / 10;
    const move = direction => event.shiftKey ? goTo(focusTime() + direction * leap) : stepOn(direction);
    const action = {
        'ArrowLeft': () => move(-1),
        'ArrowRight': () => move(1),
        'Home': () => goTo(0),
        'End': () => goTo(data.end),
        '+': () => zoom(0.5),
        '=': () => zoom(0.5),
        '-': () => zoom(2),
        '0': () => show(0, data.end),
        'Enter': () => pick({y: KEYBOARD_TIP_TOP, ...cursor, t: focusTime(), hidesTip: false}, REACH),
        'Escape': () => setCursor(anchor = null),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
});
document.addEventListener('keydown', event => {
    if (event.key !== '/' || event.target.type === 'search') return;
    event.preventDefault();
    byId('search').focus();
});

/** A table that is too wide has each row as a paragraph, in which every figure has its heading. */
function fitTables() {
    for (const box of document.querySelectorAll('.table')) {
        const [headings, ...rows] = box.firstChild.rows;
        for (const cell of rows.flatMap(row => [...row.cells]))
            cell.dataset.heading = headings.cells[cell.cellIndex].textContent.trim();
        box.classList.remove('stacked');
        box.classList.toggle('stacked', box.scrollWidth > box.clientWidth);
    }
}

/** @param {boolean} [dark] if omitted, the theme is toggled */
function setTheme(dark) {
    document.documentElement.classList.toggle('dark', dark);
    show(chart.from);
}

const prefersDark = matchMedia('(prefers-color-scheme: dark)');
prefersDark.addEventListener('change', () => setTheme(prefersDark.matches));
byId('theme').addEventListener('click', () => setTheme());
byId('zoom-in').addEventListener('click', () => zoom(0.5));
byId('zoom-out').addEventListener('click', () => zoom(2));
byId('reset').addEventListener('click', () => show(0, data.end));
byId('caveats').textContent = data.caveats;
setTheme(prefersDark.matches);
fitTables();
new ResizeObserver(() => chart.width === plot.clientWidth || requestAnimationFrame(() => {
    show(chart.from);
    fitTables();
})).observe(plot);
