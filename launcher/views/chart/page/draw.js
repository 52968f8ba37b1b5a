// Lays the chart out and paints it.
/* global data, byId, firstFrom, clamp, timeLabel */
/* exported Chart */

const LEFT = 104;
const RIGHT = 8;
const ROW = 18;
const HEADROOM = 1.04;
const TIME_TICK_PIXELS = 100;

/**
 * The first step that is no smaller than `least`, as tick_step chooses it for the picture.
 * @param {Step[]} axis @param {number} least @returns {Step}
 */
function tickStep(axis, least) {
    const [step, unit, suffix] = axis.find(each => each[0] >= least) || axis[axis.length - 1];
    return [step * Math.ceil(least / step), unit, suffix];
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
        data.panels.forEach((panel, index) => {
            const curves = data.runs.flatMap(run => run.series
                .filter(series => series.panel === index).map(series => ({run, series})));
            if (!curves.length) return;
            this.add(32, y => this.heading(y, panel.name, panel.legend));
            this.add(panel.height, y => this.panel(y, panel, curves));
        });
        this.add(24, y => this.axis(y));
        this.add(30, y => this.heading(y, 'Activity', data.legend));
        for (const run of data.runs) {
            if (data.crowdRow) {
                this.add(data.crowdRow, y => this.calls(y, data.crowdRow - 1, run, ''), run);
                continue;
            }
            if (run.lanes) this.add(run.lanes * ROW + 2, y => this.phases(y, run), run);
            this.add(ROW + 2, y => this.calls(y, ROW - 1, run, 'calls'), run);
            if (run.lines.length) this.add(ROW, y => this.ticks(y, run), run);
        }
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
        const known = {};
        this.colour = name => known[name] || (known[name] = style.getPropertyValue(`--${name}`));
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
        this.pen.fillStyle = this.colour(colour);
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
        this.pen.fillStyle = this.colour(colour);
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
            this.pen.fillStyle = this.colour(colour);
            this.pen.fillRect(x, y + 16, dashed ? 5 : 14, 3);
            this.pen.fillRect(x + 9, y + 16, 5, 3);
            x += 34 + this.text(words, x + 19, y + 22);
        }
    }

    axis(y) {
        const least = (this.to - this.from) * TIME_TICK_PIXELS / (this.width - LEFT);
        const [step] = tickStep(data.axis, least);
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

    /** @param {number} top @param {Panel} panel */
    panel(top, {height, leastPeak, ticks, axis}, curves) {
        let peak = leastPeak;
        for (const {series} of curves)
            for (const point of this.visible(series)) peak = Math.max(peak, point[3] || point[1]);
        const y = value => top + height - value / (peak * HEADROOM) * height;
        if (data.runs.length === 1)
            data.runs[0].phases.filter(bar => !bar[3]).forEach(([t, ns], index) =>
                index % 2 || this.box(t, t + ns / 1000, top, height, 'grey', 0.08));
        const [step, unit, suffix] = tickStep(axis, peak / ticks);
        for (let value = 0; value <= peak; value += step) {
            this.box(this.from, this.to, Math.round(y(value)), 1, 'grid');
            this.text(value ? value / unit + suffix : '0', LEFT - 8, y(value) + 4, 'dim', 'right');
        }
        const inOrder = [...curves].sort((a, b) => a.series.layer - b.series.layer);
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
        pen.strokeStyle = pen.fillStyle = this.colour(series.colour);
        pen.lineJoin = 'round';
        pen.lineWidth = run.faint || series.stroke === 'thin' ? 1 : 1.5;
        pen.globalAlpha = run.faint ? 0.35 : 1;
        pen.setLineDash(series.stroke === 'dashed' && points.length < 1000 ? [5, 3] : []);
        pen.stroke(path);
        if (series.stroke !== 'filled' || data.crowdRow) return;
        path.lineTo(x(run.end), y(0));
        path.lineTo(x(points[0][0]), y(0));
        pen.globalAlpha = 0.12 / data.runs.length;
        pen.fill(path);
    }

    track(y, height, run, name) {
        if (height >= 10)
            this.text(`${run.label} ${name}`.trim(), LEFT - 8, y + height / 2 + 4, 'dim', 'right');
        return this.box(run.start, run.end, y, height, 'grey', 0.12);
    }

    /** @param {number} y @param {Run} run */
    phases(y, run) {
        this.track(y, ROW - 1, run, 'phases');
        for (const [t, ns, name, lane] of run.phases) {
            const top = y + lane * ROW;
            if (lane >= run.lanes) continue;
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
            this.pen.strokeStyle = this.colour('grey');
            this.pen.globalAlpha = 0.5;
            this.pen.stroke();
        });
    }

    /** @param {number} y @param {number} height @param {Run} run @param {string} name */
    calls(y, height, run, name) {
        const track = this.track(y, height, run, name);
        if (track && run.blind) this.hatch(track, y, height);
        for (const [t, ns, called, op, colour, , , , trouble] of run.calls) {
            const box = this.box(t, t + ns / 1000, y, height, colour, 1, 0.5);
            if (name) this.boxLabel(box, y, 'page', [`${called} ${trouble}`, trouble || op]);
        }
        if (track && height >= 10) this.text(run.caption, track[0] + 4, y + height / 2 + 4, 'text');
    }

    /** @param {number} y @param {Run} run */
    ticks(y, run) {
        this.track(y, 12, run, 'output');
        const lines = run.lines.slice(firstFrom(run.lines, this.from), firstFrom(run.lines, this.to + 1));
        const layers = this.found ? [['text', line => this.found.has(line)]] :
            [['grey', line => !line[3]], ['red', line => line[3]]];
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
