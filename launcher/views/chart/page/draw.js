// The chart. Headings, legends and flags are elements, so that the browser wraps them; between them
// are empty elements, behind which the canvas is painted.
/* global data, GAP, byId, make, makeKey, firstFrom, clamp, timeLabel, valueAt, Pen */
/* exported Chart */

const ROW = 18;
const HEADROOM = 1.04;
const TIME_TICK_PIXELS = 100;
const LEAST_NAMED_HEIGHT = 10;
const LEAST_NAMED_WIDTH = 24;
const MEMORY_PANEL = 0;

/**
 * The first step that is no smaller than `least`, as tick_step chooses it for the picture.
 * @param {Step[]} axis @param {number} least @returns {Step}
 */
function tickStep(axis, least) {
    const [step, unit, suffix] = axis.find(each => each[0] >= least) || axis[axis.length - 1];
    return [step * Math.ceil(least / step), unit, suffix];
}

class Chart extends Pen {
    constructor() {
        super(/** @type {HTMLCanvasElement} */ (byId('chart')));
        /** @type {?Set<Line>} the lines that the search found */
        this.found = null;
        /** @type {{element: HTMLElement, run?: Run, paint?: function(number)}[]} */
        this.parts = [];
        /** @type {{flag: Flag, element: HTMLElement}[]} */
        this.flags = [];
        data.panels.forEach((panel, index) => this.addPanel(panel, index));
        this.addSpace(24, y => this.axis(y));
        this.addHeading('Activity', data.legend);
        for (const run of data.runs) this.addRows(run);
    }

    /** @param {HTMLElement} element @param {function(number)} [paint] @param {Run} [run] */
    add(element, paint, run) {
        byId('parts').append(element);
        this.parts.push({element, paint, run});
        return element;
    }

    /** @param {number} height @param {function(number)} paint @param {Run} [run] */
    addSpace(height, paint, run) {
        const element = this.add(make('div', run ? 'row' : ''), paint, run);
        element.style.height = `${height}px`;
        return element;
    }

    /** @param {string} name @param {Legend} legend */
    addHeading(name, legend) {
        this.add(make('div', 'heading', make('b', '', name),
            ...legend.map(([colour, words, dashed]) => make('span', '', makeKey(colour, dashed), words))));
    }

    addWords(className, words, colour, run) {
        const element = this.add(make('div', className, words), undefined, run);
        element.style.color = `var(--${colour})`;
        return element;
    }

    /** @param {Panel} panel @param {number} index */
    addPanel(panel, index) {
        const curves = data.runs
            .flatMap(run => run.series.map(series => ({run, series})))
            .filter(({series}) => series.panel === index && !series.hidden)
            .sort((a, b) => a.series.layer - b.series.layer);
        const flags = index === MEMORY_PANEL ? data.flags : [];
        if (!curves.length && !flags.length) return;
        this.addHeading(panel.name, panel.legend);
        for (const flag of flags)
            this.flags.push({flag, element: this.addWords('flag', flag.words, flag.colour)});
        this.addSpace(panel.height, y => this.panel(y, panel, curves, flags)).dataset.panel = panel.name;
    }

    /** @param {Run} run */
    addRows(run) {
        if (data.crowdRow) {
            this.addSpace(data.crowdRow, y => this.calls(y, data.crowdRow - 1, run, run.label), run);
            return;
        }
        if (run.label) this.addWords('run-name', run.label, run.colour, run);
        if (run.lanes) this.addSpace(run.lanes * ROW + 2, y => this.phases(y, run), run);
        this.addSpace(ROW + 2, y => this.calls(y, ROW - 1, run, 'calls'), run);
        for (const {name, calls} of run.functions) {
            this.addSpace(ROW + 2, y => {
                this.track(y, ROW - 1, run, name);
                this.bars(y, ROW - 1, calls);
            }, run).dataset.function = name;
        }
        if (run.lines.length) this.addSpace(ROW, y => this.ticks(y, run), run);
    }

    /** The run whose row is at this height, if any. @param {number} y */
    runAt(y) {
        const holds = ({element}) => y >= element.offsetTop && y < element.offsetTop + element.offsetHeight;
        return (this.parts.find(holds) || {}).run;
    }

    paint() {
        this.measure();
        this.canvas.closest('section').style.setProperty('--left', `${this.left}px`);
        for (const {flag, element} of this.flags) this.placeFlag(flag, element);
        this.clear();
        for (const {element, paint} of this.parts) if (paint) paint(element.offsetTop);
    }

    /** Where a flag's line stands, or null if that is out of sight. @param {Flag} flag */
    flagX(flag) {
        if (flag.t !== undefined) return this.shows(flag.t) ? this.x(flag.t) : null;
        return this.to - this.from === data.end ? this.x(data.runs[flag.run].start) : null;
    }

    /** The words go to the right of the line, or else to its left. */
    placeFlag(flag, element) {
        const x = this.flagX(flag);
        element.style.visibility = x === null ? 'hidden' : '';
        element.style.marginLeft = '0';
        const width = element.offsetWidth + 1;
        element.style.marginLeft = `${Math.max(x + width < this.width ? x : x - width, 0)}px`;
    }

    /**
     * A failure's line goes down through all panels. A peak's ends in a dot, which is hollow if no
     * sample saw it; if its time is not known, the line goes on level instead.
     */
    flagLine({flag, element}, y) {
        const x = this.flagX(flag);
        if (x === null) return;
        const isPeak = flag.peak !== undefined;
        const isBeside = Math.abs(element.offsetLeft - x) < 2 || element.offsetLeft + element.offsetWidth < x;
        const line = new Path2D();
        line.moveTo(x, element.offsetTop + (isBeside ? 2 : element.offsetHeight));
        line.lineTo(x, isPeak ? y(flag.peak) : this.height);
        if (flag.t === undefined) line.lineTo(this.x(data.runs[flag.run].end), y(flag.peak));
        this.stroke(line, flag.colour, {width: isPeak ? 1 : 1.5, dashed: flag.missed});
        if (!isPeak || flag.t === undefined) return;
        const dot = new Path2D();
        dot.arc(x, y(flag.peak), 3.5, 0, 2 * Math.PI);
        this.fill(dot, flag.missed ? 'page' : flag.colour);
        this.stroke(dot, flag.colour, {width: 1.5});
    }

    axis(y) {
        const [step] = tickStep(data.axis, (this.to - this.from) * TIME_TICK_PIXELS / this.span);
        for (let t = Math.ceil(this.from / step) * step; t <= this.to; t += step) {
            this.box(t, t, y, 5, 'dim');
            const x = this.x(t);
            this.text(timeLabel(t, step), x, y + 18, 'dim', x > this.width - 36 ? 'right' : 'center');
        }
    }

    /** The points in view, and what leads up to the first. @param {Series} series @returns {Point[]} */
    visible(series) {
        const {points, end} = series;
        if (end < this.from) return [];
        const inView = points.slice(Math.max(firstFrom(points, this.from) - 1, 0),
            firstFrom(points, this.to + 1));
        if (!data.panels[series.panel].sloped || !inView.length) return inView;
        const edge = t => [t, valueAt(series, t)];
        return [edge(Math.max(this.from, inView[0][0])), ...inView.slice(1), edge(Math.min(this.to, end))];
    }

    /** @param {number} top @param {Panel} panel @param {Flag[]} flags */
    panel(top, {height, leastPeak, ticks, axis}, curves, flags) {
        let peak = leastPeak;
        for (const flag of flags) if (this.flagX(flag) !== null) peak = Math.max(peak, flag.peak || 0);
        for (const {series} of curves)
            for (const point of this.visible(series)) peak = Math.max(peak, point[3] || point[1]);
        const y = value => top + height - value / (peak * HEADROOM) * height;
        if (data.runs.length === 1)
            data.runs[0].phases.filter(bar => !bar[3]).forEach(([t, ns], index) =>
                index % 2 || this.box(t, t + ns / 1000, top, height, 'grey', 0.08));
        const [step, unit, suffix] = tickStep(axis, peak / ticks);
        for (let value = 0; value <= peak; value += step) {
            this.box(this.from, this.to, Math.round(y(value)), 1, 'grid');
            this.text(value ? value / unit + suffix : '0', this.left - 6, y(value) + 4, 'dim', 'right');
        }
        this.within(this.left, top - 1, this.span, height + 3, () =>
            curves.forEach(({run, series}) => this.curve(run, series, y)));
        if (flags.length) this.flags.forEach(each => this.flagLine(each, y));
    }

    curve(run, series, y) {
        const points = this.visible(series);
        for (let next = 0; next < points.length;)
            next = points[next].length === 2 && points[next][1] === GAP ? next + 1 :
                this.stretch(run, series, y, points, next);
    }

    /**
     * Steps or slopes from one point up to the next gap, with the points of each pixel merged into
     * one stroke from lowest to highest.
     * @returns {number} the index after the gap
     */
    stretch(run, series, y, points, first) {
        const x = t => this.x(clamp(t, this.from, this.to));
        const path = new Path2D();
        let [i, last, column] = [first, null, 0];
        while (i < points.length && last !== GAP) {
            column = x(points[i][0]);
            if (last !== null && !data.panels[series.panel].sloped) path.lineTo(column, y(last));
            const values = [];
            for (; i < points.length && x(points[i][0]) < column + 1; i++) {
                last = points[i][1];
                values.push(...points[i].slice(1).filter(value => value !== GAP));
            }
            if (values.length)
                for (const value of [Math.min(...values), Math.max(...values)]) path.lineTo(column, y(value));
            if (last !== GAP) path.lineTo(column, y(last));
        }
        if (last !== GAP) path.lineTo(column = x(series.end), y(last));
        this.stroke(path, series.colour, {
            width: run.faint || series.stroke === 'thin' ? 1 : 1.5,
            alpha: run.faint ? 0.35 : 1,
            dashed: series.stroke === 'dashed',
        });
        if (series.stroke === 'filled' && !data.crowdRow) {
            path.lineTo(column, y(0));
            path.lineTo(x(points[first][0]), y(0));
            this.fill(path, series.colour, 0.12 / data.runs.length);
        }
        return i;
    }

    track(y, height, run, name) {
        if (height >= LEAST_NAMED_HEIGHT)
            this.text(this.fit(name, this.left - 6), this.left - 6, y + height / 2 + 4,
                data.crowdRow && !run.faint ? run.colour : 'dim', 'right');
        return this.box(run.start, run.end, y, height, 'grey', 0.12);
    }

    /** @param {number} y @param {Run} run */
    phases(y, run) {
        this.track(y, ROW - 1, run, 'phases');
        for (const [t, ns, name, lane] of run.phases) {
            const top = y + lane * ROW;
            const box = lane < run.lanes && this.box(t, t + ns / 1000, top, ROW - 1, run.colour, 0.25, 1);
            if (box && box[1] >= LEAST_NAMED_WIDTH)
                this.text(this.fit(name, box[1] - 6), box[0] + 4, top + 13, 'text');
        }
        for (const [t] of run.marks) this.box(t, t, y - 2, 8, 'text');
    }

    /** @param {number} y @param {number} height @param {Call[]} calls */
    bars(y, height, calls) {
        for (const [t, ns, name, op, colour, , , , trouble] of calls) {
            const box = this.box(t, t + ns / 1000, y, height, colour, 1, 0.5);
            if (!box || box[1] < LEAST_NAMED_WIDTH || data.crowdRow) continue;
            const words = [`${name} ${trouble}`, trouble || op]
                .find(choice => this.context.measureText(choice).width < box[1] - 6);
            if (words) this.text(words, box[0] + 4, y + 13, 'page');
        }
    }

    /** @param {number} y @param {number} height @param {Run} run @param {string} name */
    calls(y, height, run, name) {
        const track = this.track(y, height, run, name);
        if (track && run.blind) this.hatch(track, y, height);
        this.bars(y, height, run.calls);
        if (track && height >= LEAST_NAMED_HEIGHT)
            this.text(this.fit(run.caption, this.width - track[0] - 4), track[0] + 4, y + height / 2 + 4,
                run.blind ? 'text' : 'dim');
        if (run.failure && this.shows(run.end)) this.block(this.x(run.end), y, 5, height, 'red');
    }

    /** @param {number} y @param {Run} run */
    ticks(y, run) {
        this.track(y, 12, run, 'output');
        const lines = run.lines.slice(firstFrom(run.lines, this.from), firstFrom(run.lines, this.to + 1));
        const layers = this.found ? [['text', line => this.found.has(line)]] :
            data.lineColours.map((colour, kind) => [colour, line => line[3] === kind]);
        for (const [colour, wanted] of layers) {
            let drawnTo = 0;
            for (const line of lines) {
                if (this.x(line[0]) < drawnTo || !wanted(line)) continue;
                if (colour === 'red') this.block(this.x(line[0]) - 1, y - 2, 3, 16, colour);
                else this.box(line[0], line[0], y, 12, colour);
                drawnTo = Math.floor(this.x(line[0])) + 1;
            }
        }
    }
}
