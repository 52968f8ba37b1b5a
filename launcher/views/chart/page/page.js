// Connects pointer, keyboard and buttons to the chart and the output list.
/* global data, byId, clamp, duration, timeLabel, describe, Chart, Output */

const NARROWEST = Math.max(20, data.end / 1e12);
const DRAG_FROM = 5;

const plot = byId('plot');
const chart = new Chart();

/** @type {?{t: number, y: number, run?: Run}} where the cursor stands */
let cursor = null;
/** @type {?{t: number, y: number, run?: Run}} the chosen line, to which the cursor returns */
let anchor = null;
/** @type {?number} where a drag began */
let dragX = null;

function paintCursor() {
    const tip = byId('tip');
    tip.hidden = byId('cursor').hidden = !cursor || cursor.t < chart.from || cursor.t > chart.to;
    if (tip.hidden) return;
    const slack = 2 * (chart.to - chart.from) / chart.width;
    const runs = cursor.run ? [cursor.run] : data.runs.filter(run => !run.faint);
    tip.textContent = [timeLabel(cursor.t, Math.min(slack, 1000)), ...runs.flatMap(run => {
        const lines = describe(run, cursor.t, slack);
        return run.label ? [run.label, ...lines.map(line => `    ${line}`)] : lines;
    })].join('\n');
    const x = chart.x(cursor.t);
    byId('cursor').style.left = `${x}px`;
    tip.style.left = x < chart.width / 2 ? `${x + 12}px` : '';
    tip.style.right = x < chart.width / 2 ? '' : `${chart.width - x + 12}px`;
    tip.style.top = `${clamp(cursor.y, 0, chart.height - tip.offsetHeight)}px`;
}

/** Shows a stretch of time, moved and cut to lie within the run. */
function show(from, length) {
    length = clamp(length, NARROWEST, data.end);
    chart.from = clamp(from, 0, data.end - length);
    chart.to = chart.from + length;
    byId('range').textContent = length === data.end ? `all ${duration(length)}` :
        `${timeLabel(chart.from, length / 100)} to ${timeLabel(chart.to, length / 100)}`;
    chart.paint();
    paintCursor();
}

function repaint() {
    show(chart.from, chart.to - chart.from);
}

/** Zooms about the cursor, or else the middle. @param {number} factor of the length shown */
function zoom(factor) {
    const about = byId('cursor').hidden ? (chart.from + chart.to) / 2 : cursor.t;
    show(about - (about - chart.from) * factor, (chart.to - chart.from) * factor);
}

/** Moves the cursor, and the view if it must. @param {number} t @param {Run} [run] */
function goTo(t, run) {
    cursor = {t: clamp(t, 0, data.end), y: 36, run};
    const length = chart.to - chart.from;
    if (t < chart.from || t > chart.to) show(t - length / 2, length);
    else paintCursor();
}

const output = new Output(([t, , run]) => {
    goTo(t, run);
    anchor = cursor;
}, found => {
    chart.found = found;
    chart.paint();
});

/** @param {MouseEvent} event @returns {[x: number, y: number]} */
function place(event) {
    const box = plot.getBoundingClientRect();
    return [clamp(event.clientX - box.left, chart.x(chart.from), chart.x(chart.to)),
        event.clientY - box.top];
}

function endDrag() {
    dragX = null;
    byId('selection').hidden = true;
}

plot.addEventListener('pointerdown', event => {
    if (event.button) return;
    [dragX] = place(event);
    plot.setPointerCapture(event.pointerId);
});
plot.addEventListener('pointermove', event => {
    const [x, y] = place(event);
    cursor = {t: chart.time(x), y: y + 16, run: chart.runAt(y)};
    paintCursor();
    if (dragX === null) return;
    const selection = byId('selection');
    selection.hidden = false;
    selection.style.left = `${Math.min(x, dragX)}px`;
    selection.style.width = `${Math.abs(x - dragX)}px`;
});
plot.addEventListener('pointerup', event => {
    if (dragX === null) return;
    const [x] = place(event);
    const [from, to] = [Math.min(x, dragX), Math.max(x, dragX)].map(at => chart.time(at));
    if (Math.abs(x - dragX) >= DRAG_FROM) show(from, to - from);
    else output.chooseNearest(from);
    endDrag();
});
plot.addEventListener('pointercancel', endDrag);
plot.addEventListener('pointerleave', () => {
    cursor = anchor;
    paintCursor();
});
plot.addEventListener('dblclick', () => show(0, data.end));

plot.addEventListener('keydown', event => {
    const step = (chart.to - chart.from) / (event.shiftKey ? 10 : 100);
    const t = byId('cursor').hidden ? (chart.from + chart.to) / 2 : cursor.t;
    const action = {
        'ArrowLeft': () => goTo(t - step),
        'ArrowRight': () => goTo(t + step),
        'Home': () => goTo(0),
        'End': () => goTo(data.end),
        '+': () => zoom(0.5),
        '=': () => zoom(0.5),
        '-': () => zoom(2),
        '0': () => show(0, data.end),
        'Enter': () => output.chooseNearest(t),
        'Escape': () => {
            cursor = anchor = null;
            paintCursor();
        },
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
});
document.addEventListener('keydown', event => {
    if (event.key !== '/' || event.target === byId('search')) return;
    event.preventDefault();
    byId('search').focus();
});

/** @param {boolean} [dark] left out, the other one */
function setTheme(dark) {
    document.documentElement.classList.toggle('dark', dark);
    repaint();
}

const prefersDark = matchMedia('(prefers-color-scheme: dark)');
prefersDark.addEventListener('change', () => setTheme(prefersDark.matches));
byId('theme').addEventListener('click', () => setTheme());
byId('zoom-in').addEventListener('click', () => zoom(0.5));
byId('zoom-out').addEventListener('click', () => zoom(2));
byId('reset').addEventListener('click', () => show(0, data.end));
byId('caveats').textContent = data.caveats;
setTheme(prefersDark.matches);
new ResizeObserver(() => chart.width === plot.clientWidth || requestAnimationFrame(repaint))
    .observe(plot);
