// Lays the chart out and paints it.
/* global TROUBLES, data, byId, firstFrom, clamp, timeLabel, valueLabel */
/* exported Chart */

const LEFT = 104;
const RIGHT = 8;
const ROW = 18;
const LANES = 8;
const [BLUE, RED, GREY] = [0, 5, 6];

/** The least of 1, 2, 5, 10, 20 and so on that is no smaller. @param {number} least */
function roundStep(least) {
    const power = 10 ** Math.floor(Math.log10(least));
    return power * [1, 2, 5, 10].find(factor => power * factor >= least);
}

/** @param {number} least microseconds */
function timeStep(least) {
    const clock = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
    if (least <= 1e7 || data.end < 6e8) return roundStep(Math.max(least, 1));
    return 1e6 * (clock.find(seconds => seconds * 1e6 >= least) ||
        86400 * roundStep(Math.max(1, least / 864e8)));
}

class Chart {
    constructor() {
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('chart'));
        this.pen = this.canvas.getContext('2d');
        this.from = 0;
        this.to = data.end;
        /** @type {?Set<Line>} the lines that the search found */
        this.found = null;
        /** @type {{y: number, height: number, run?: Run, paint: function(number, number)}[]} */
        this.parts = [];
        this.height = 0;
        this.layOut();
    }

    /** @param {number} height @param {function(number, number)} paint @param {Run} [run] */
    add(height, paint, run) {
        this.parts.push({y: this.height, height, paint, run});
        this.height += height;
    }

    layOut() {
        data.panels.forEach((name, panel) => {
            const curves = data.runs.flatMap(run => run.series
                .filter(series => series.panel === panel).map(series => ({run, series})));
            if (!curves.length) return;
            this.add(32, y => this.heading(y, name, panel ? [] : this.memoryLegend(curves)));
            this.add(panel ? 64 : 220, (y, height) => this.panel(y, height, panel, curves));
        });
        this.add(24, y => this.axis(y));
        const legend = this.callsLegend();
        this.add(30, y => this.heading(y, 'Activity', legend));
        for (const run of data.runs) {
            if (!data.detailed) {
                const height = clamp(Math.floor(512 / data.runs.length), 2, 16);
                this.add(height, y => this.calls(y, height - 1, run, ''), run);
                continue;
            }
            const lanes = Math.max(run.marks.length && 1, ...run.phases.map(bar => bar[3] + 1));
            if (lanes) this.add(Math.min(lanes, LANES) * ROW + 2, y => this.phases(y, run), run);
            if (lanes > LANES) this.hidesLanes = LANES;
            this.add(ROW + 2, y => this.calls(y, ROW - 1, run, 'calls'), run);
            if (run.lines.length) this.add(ROW, y => this.ticks(y, run), run);
        }
    }

    /** @returns {[colour: number, name: string, dashed?: boolean][]} */
    memoryLegend(curves) {
        if (data.runs.length === 1)
            return curves.map(({series}) => [series.colour, series.name, series.name === 'pinned']);
        const pinned = curves.some(({series}) => series.name === 'pinned');
        return [
            ...data.runs.filter(run => data.detailed || run.colour).map(r => [r.colour, r.label]),
            ...data.detailed ? [] : [[BLUE, 'the others']],
            ...pinned ? [[GREY, 'pinned (solid: RSS)', true]] : [],
        ];
    }

    callsLegend() {
        const used = new Set(data.runs.flatMap(run => run.calls.map(c => c[6] ? -1 : c[3])));
        return [
            ...data.ops.filter((_, op) => used.has(op)).map(op => [op.colour, op.name]),
            ...used.has(-1) ? [[RED, 'failed or unfinished']] : [],
            ...data.runs.some(run => run.blind) ? [[GREY, 'hatched: not all seen', true]] : [],
        ];
    }

    /** @param {number} t */
    x(t) {
        return LEFT + (t - this.from) / (this.to - this.from) * (this.width - LEFT - RIGHT);
    }

    /** @param {number} x */
    time(x) {
        const share = clamp((x - LEFT) / (this.width - LEFT - RIGHT), 0, 1);
        return this.from + share * (this.to - this.from);
    }

    /** The run whose row is at this height, if any. @param {number} y */
    runAt(y) {
        return (this.parts.find(part => y >= part.y && y < part.y + part.height) || {}).run;
    }

    paint() {
        const style = getComputedStyle(this.canvas);
        const names = ['page', 'text', 'dim', 'grid', 0, 1, 2, 3, 4, 5, 6];
        this.colours = Object.fromEntries(names.map(name =>
            [name, style.getPropertyValue(name >= 0 ? `--c${name}` : `--${name}`)]));
        this.width = Math.max(this.canvas.clientWidth, LEFT + RIGHT + 50);
        this.canvas.style.height = `${this.height}px`;
        this.canvas.width = this.width * devicePixelRatio;
        this.canvas.height = this.height * devicePixelRatio;
        this.pen.scale(devicePixelRatio, devicePixelRatio);
        for (const part of this.parts) part.paint(part.y, part.height);
    }

    /** @returns {number} its width */
    text(words, x, y, colour = 'dim', align = 'left', weight = '') {
        this.pen.font = `${weight} 12px system-ui, sans-serif`;
        this.pen.fillStyle = this.colours[colour];
        this.pen.textAlign = align;
        this.pen.fillText(words, x, y);
        return this.pen.measureText(words).width;
    }

    /** Fills the visible part of a stretch of time. @returns {?[x: number, width: number]} */
    box(start, end, y, height, colour, alpha = 1, gap = 0) {
        if (end < this.from || start > this.to) return null;
        const x = this.x(Math.max(start, this.from));
        const width = Math.max(this.x(Math.min(end, this.to)) - x - gap, 1);
        this.pen.globalAlpha = alpha;
        this.pen.fillStyle = this.colours[colour];
        this.pen.fillRect(x, y, width, height);
        this.pen.globalAlpha = 1;
        return [x, width];
    }

    /** Paints without straying out of a rectangle. */
    within(x, y, width, height, paint) {
        this.pen.save();
        this.pen.beginPath();
        this.pen.rect(x, y, width, height);
        this.pen.clip();
        paint();
        this.pen.restore();
    }

    /** Writes the first of the choices that fits into a box. @param {string[]} choices */
    boxLabel(box, y, colour, choices) {
        if (!box || box[1] < 24) return;
        const words = choices.find(choice => this.pen.measureText(choice).width < box[1] - 6);
        if (words) this.text(words, box[0] + 4, y + 13, colour);
    }

    heading(y, name, legend) {
        this.text(name, 0, y + 22, 'text', 'left', '600');
        let x = LEFT;
        for (const [colour, words, dashed] of legend) {
            this.pen.fillStyle = this.colours[colour];
            this.pen.fillRect(x, y + 16, dashed ? 5 : 14, 3);
            this.pen.fillRect(x + 9, y + 16, 5, 3);
            x += 34 + this.text(words, x + 19, y + 22);
        }
    }

    axis(y) {
        const step = timeStep((this.to - this.from) * 100 / (this.width - LEFT));
        for (let t = Math.ceil(this.from / step) * step; t <= this.to; t += step) {
            this.box(t, t, y, 5, 'dim');
            const x = this.x(t);
            this.text(timeLabel(t, step), x, y + 18, 'dim', x > this.width - 36 ? 'right' : 'center');
        }
    }

    /** The points in view, and the one before. @param {Series} series @returns {Point[]} */
    visible({points}) {
        return points.slice(Math.max(firstFrom(points, this.from) - 1, 0),
            firstFrom(points, this.to + 1));
    }

    panel(top, height, panel, curves) {
        let peak = [1, 1000, 1, 100][panel];
        for (const {series} of curves)
            for (const point of this.visible(series)) peak = Math.max(peak, point[3] || point[1]);
        const y = value => top + height - value / (peak * 1.04) * height;
        if (data.runs.length === 1)
            data.runs[0].phases.filter(bar => !bar[3]).forEach(([t, ns], index) =>
                index % 2 || this.box(t, t + ns / 1000, top, height, GREY, 0.08));
        const unit = panel % 2 ? 1 : 1024 ** Math.max(Math.floor(Math.log2(peak / 2) / 10), 0);
        const step = roundStep(peak / unit / (panel ? 3 : 6)) * unit;
        for (let value = 0; value <= peak; value += step) {
            this.box(this.from, this.to, Math.round(y(value)), 1, 'grid');
            const label = panel % 2 || !value ? valueLabel(panel, value) :
                `${Number((value / unit).toFixed(1))} ${'KMGTP'[Math.round(Math.log2(unit) / 10)]}iB`;
            this.text(label, LEFT - 8, y(value) + 4, 'dim', 'right');
        }
        const layer = ({run, series}) => 3 * run.colour + ['RSS', 'pinned'].indexOf(series.name);
        const inOrder = [...curves].sort((a, b) => layer(a) - layer(b));
        this.within(LEFT, top - 1, this.width - LEFT - RIGHT, height + 3, () =>
            inOrder.forEach(({run, series}) => this.curve(run, series, y)));
    }

    /** Steps, with the points of each pixel merged into one stroke from lowest to highest. */
    curve(run, series, y) {
        const points = this.visible(series);
        if (!points.length || run.end < this.from) return;
        const x = t => this.x(clamp(t, this.from, this.to));
        const path = new Path2D();
        let last = points[0][1];
        for (let i = 0; i < points.length;) {
            const column = x(points[i][0]);
            path.lineTo(column, y(last));
            let [low, high] = [Infinity, 0];
            for (; i < points.length && x(points[i][0]) < column + 1; i++) {
                last = points[i][1];
                low = Math.min(low, points[i].length > 2 ? points[i][2] : last);
                high = Math.max(high, points[i][3] || last);
            }
            for (const value of [low, high, last]) path.lineTo(column, y(value));
        }
        path.lineTo(x(run.end), y(last));
        const pen = this.pen;
        const main = series.panel > 0 || series.name === 'RSS';
        const faint = !data.detailed && !run.colour;
        pen.strokeStyle = pen.fillStyle = this.colours[series.colour];
        pen.lineJoin = 'round';
        pen.lineWidth = !faint && (main || series.name === 'pinned') ? 1.5 : 1;
        pen.globalAlpha = faint ? 0.35 : 1;
        pen.setLineDash(series.name === 'pinned' && points.length < 1000 ? [5, 3] : []);
        pen.stroke(path);
        if (!main || !data.detailed) return;
        path.lineTo(x(run.end), y(0));
        path.lineTo(x(points[0][0]), y(0));
        pen.globalAlpha = 0.12 / data.runs.length;
        pen.fill(path);
    }

    track(y, height, run, name) {
        if (height >= 10)
            this.text(`${run.label} ${name}`.trim(), LEFT - 8, y + height / 2 + 4, 'dim', 'right');
        return this.box(run.start, run.end, y, height, GREY, 0.12);
    }

    /** @param {number} y @param {Run} run */
    phases(y, run) {
        this.track(y, ROW - 1, run, 'phases');
        for (const [t, ns, name, lane] of run.phases) {
            const top = y + lane * ROW;
            if (lane >= LANES) continue;
            const box = this.box(t, t + ns / 1000, top, ROW - 1, run.colour, 0.25, 1);
            this.boxLabel(box, top, 'text', [name, `${name.slice(0, 12)}…`, `${name.slice(0, 4)}…`]);
        }
        for (const [t] of run.marks) this.box(t, t, y - 2, 8, 'text');
    }

    hatch([x, width], y, height) {
        this.within(x, y, width, height, () => {
            this.pen.beginPath();
            for (let at = x - height; at < x + width; at += 7) {
                this.pen.moveTo(at, y + height);
                this.pen.lineTo(at + height, y);
            }
            this.pen.strokeStyle = this.colours[GREY];
            this.pen.globalAlpha = 0.5;
            this.pen.stroke();
        });
    }

    /** @param {number} y @param {number} height @param {Run} run @param {string} name */
    calls(y, height, run, name) {
        const track = this.track(y, height, run, name);
        if (track && run.blind) this.hatch(track, y, height);
        for (const [t, ns, called, op, , , trouble] of run.calls) {
            const colour = trouble ? RED : data.ops[op].colour;
            const box = this.box(t, t + ns / 1000, y, height, colour, 1, 0.5);
            const whole = `${called} ${TROUBLES[trouble]}`;
            if (name) this.boxLabel(box, y, 'page', [whole, TROUBLES[trouble] || data.ops[op].name]);
        }
        if (track && height >= 10) this.text(run.caption, track[0] + 4, y + height / 2 + 4, 'text');
    }

    /** @param {number} y @param {Run} run */
    ticks(y, run) {
        this.track(y, 12, run, 'output');
        const lines = run.lines.slice(firstFrom(run.lines, this.from), firstFrom(run.lines, this.to + 1));
        const layers = this.found ? [['text', line => this.found.has(line)]] :
            [[GREY, line => !line[3]], [RED, line => line[3]]];
        for (const [colour, wanted] of layers) {
            let drawnTo = 0;
            for (const line of lines) {
                if (this.x(line[0]) < drawnTo || !wanted(line)) continue;
                this.box(line[0], line[0], y, 12, colour);
                drawnTo = this.x(line[0]) + 0.5;
            }
        }
    }
}
