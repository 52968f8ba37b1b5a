// The chart. Headings, legends and callouts are elements, so that the browser wraps them; between them
// are empty elements, behind which the canvas is painted.
/* global data, GAP, ERROR_KIND, byId, make, makeKey, firstFrom, clamp, timeLabel, valueAt, TimeCanvas */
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

class Chart extends TimeCanvas {
    constructor() {
        super(/** @type {HTMLCanvasElement} */ (byId('chart')));
        /** @type {?Set<Line>} the lines that the search found */
        this.found = null;
        /** @type {{element: HTMLElement, run?: Run, paint?: function(number)}[]} */
        this.parts = [];
        /** @type {{callout: Callout, element: HTMLElement}[]} */
        this.callouts = [];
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

    addLabel(className, words, colour, run) {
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
        const callouts = index === MEMORY_PANEL ? data.callouts : [];
        if (!curves.length && !callouts.length) return;
        this.addHeading(panel.name, panel.legend);
        for (const callout of callouts)
            this.callouts.push({callout, element: this.addLabel('callout', callout.label, callout.colour)});
        this.addSpace(panel.height, y => this.panel(y, panel, curves, callouts)).dataset.panel = panel.name;
    }

    /** @param {Run} run */
    addRows(run) {
        if (data.compactRow) {
            this.addSpace(data.compactRow, y => {
                this.calls(y, data.compactRow - 1, run, run.label);
                this.ticks(y, data.compactRow - 1, run, ERROR_KIND);
            }, run);
            return;
        }
        if (run.label) this.addLabel('run-name', run.label, run.colour, run);
        if (run.lanes) this.addSpace(run.lanes * ROW + 2, y => this.phases(y, run), run);
        this.addSpace(ROW + 2, y => this.calls(y, ROW - 1, run, 'calls'), run);
        for (const {name, calls} of run.functions) {
            this.addSpace(ROW + 2, y => {
                this.track(y, ROW - 1, run, name);
                this.bars(y, ROW - 1, calls);
            }, run).dataset.function = name;
        }
        if (!run.lines.length) return;
        this.addSpace(ROW, y => {
            this.track(y + 2, ROW - 6, run, 'output');
            this.ticks(y, ROW - 2, run, 0);
        }, run);
    }

    /** The run whose row is at this height, or the panel. @param {number} y */
    subjectAt(y) {
        const holds = ({element}) => y >= element.offsetTop && y < element.offsetTop + element.offsetHeight;
        const {run, element} = this.parts.find(holds) || {};
        return {run, panel: element && element.dataset.panel};
    }

    paint() {
        this.measure();
        this.canvas.closest('section').style.setProperty('--left', `${this.left}px`);
        for (const {callout, element} of this.callouts) this.placeCallout(callout, element);
        this.clear();
        for (const {element, paint} of this.parts) if (paint) paint(element.offsetTop);
    }

    /** The position of a callout's line, or null if that is out of sight. @param {Callout} callout */
    calloutX(callout) {
        if (callout.t !== undefined) return this.shows(callout.t) ? this.x(callout.t) : null;
        return this.to - this.from === data.end ? this.x(data.runs[callout.run].start) : null;
    }

    /** The label goes to the right of the line, or else to its left. */
    placeCallout(callout, element) {
        const x = this.calloutX(callout);
        element.style.visibility = x === null ? 'hidden' : '';
        element.style.marginLeft = '0';
        const width = element.offsetWidth + 1;
        element.style.marginLeft = `${Math.max(x + width < this.width ? x : x - width, 0)}px`;
    }

    /**
     * A failure's line goes down through all panels. A peak's ends in a dot, which is hollow if no
     * sample saw it; if its time is not known, the line continues horizontally.
     */
    calloutLine({callout, element}, y) {
        const x = this.calloutX(callout);
        if (x === null) return;
        const isPeak = callout.peak !== undefined;
        const isBeside = Math.abs(element.offsetLeft - x) < 2 || element.offsetLeft + element.offsetWidth < x;
        const line = new Path2D();
        line.moveTo(x, element.offsetTop + (isBeside ? 2 : element.offsetHeight));
        line.lineTo(x, isPeak ? y(callout.peak) : this.height);
        if (callout.t === undefined) line.lineTo(this.x(data.runs[callout.run].end), y(callout.peak));
        this.stroke(line, callout.colour, {width: isPeak ? 1 : 1.5, dashed: callout.missed});
        if (!isPeak || callout.t === undefined) return;
        const dot = new Path2D();
        dot.arc(x, y(callout.peak), 3.5, 0, 2 * Math.PI);
        this.fill(dot, callout.missed ? 'page' : callout.colour);
        this.stroke(dot, callout.colour, {width: 1.5});
    }

    axis(y) {
        const [step] = tickStep(data.axis, (this.to - this.from) * TIME_TICK_PIXELS / this.span);
        for (let t = Math.ceil(this.from / step) * step; t <= this.to; t += step) {
            this.box(t, t, y, 5, 'dim');
            const x = this.x(t);
            this.text(timeLabel(t, step), x, y + 18, 'dim', x > this.width - 36 ? 'right' : 'center');
        }
    }

    /** The points in view, and the one before them. @param {Series} series @returns {Point[]} */
    visible(series) {
        const {points, end} = series;
        if (end < this.from) return [];
        const inView = points.slice(Math.max(firstFrom(points, this.from) - 1, 0),
            firstFrom(points, this.to + 1));
        if (!data.panels[series.panel].sloped || !inView.length) return inView;
        const edge = t => [t, valueAt(series, t)];
        return [edge(Math.max(this.from, inView[0][0])), ...inView.slice(1), edge(Math.min(this.to, end))];
    }

    /** @param {number} top @param {Panel} panel @param {Callout[]} callouts */
    panel(top, {height, leastPeak, ticks, axis}, curves, callouts) {
        let peak = leastPeak;
        for (const callout of callouts)
            if (this.calloutX(callout) !== null) peak = Math.max(peak, callout.peak || 0);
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
        if (callouts.length) this.callouts.forEach(each => this.calloutLine(each, y));
    }

    curve(run, series, y) {
        const points = this.visible(series);
        for (let next = 0; next < points.length;)
            next = points[next].length === 2 && points[next][1] === GAP ? next + 1 :
                this.segment(run, series, y, points, next);
    }

    /**
     * Steps or slopes from one point up to the next gap, with the points of each pixel merged into
     * one stroke from lowest to highest.
     * @returns {number} the index after the gap
     */
    segment(run, series, y, points, first) {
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
        if (series.stroke === 'filled' && !data.compactRow) {
            path.lineTo(column, y(0));
            path.lineTo(x(points[first][0]), y(0));
            this.fill(path, series.colour, 0.12 / data.runs.length);
        }
        return i;
    }

    track(y, height, run, name) {
        if (height >= LEAST_NAMED_HEIGHT)
            this.text(this.fit(name, this.left - 6), this.left - 6, y + height / 2 + 4,
                data.compactRow && !run.faint ? run.colour : 'dim', 'right');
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
        for (const [t, ns, name, op, colour, , , , status] of calls) {
            const box = this.box(t, t + ns / 1000, y, height, colour, 1, 0.5);
            if (!box || box[1] < LEAST_NAMED_WIDTH || data.compactRow) continue;
            const words = [`${name} ${status}`, status || op]
                .find(choice => this.context.measureText(choice).width < box[1] - 6);
            if (words) this.text(words, box[0] + 4, y + 13, 'page');
        }
    }

    /** @param {number} y @param {number} height @param {Run} run @param {string} name */
    calls(y, height, run, name) {
        const track = this.track(y, height, run, name);
        if (track && run.unseen) this.hatch(track, y, height);
        this.bars(y, height, run.calls);
        if (track && height >= LEAST_NAMED_HEIGHT)
            this.text(this.fit(run.caption, this.width - track[0] - 4), track[0] + 4, y + height / 2 + 4,
                run.unseen ? 'text' : 'dim');
        if (run.failure && this.shows(run.end)) this.block(this.x(run.end), y, 5, height, 'red');
    }

    /** The lines that the search found, or else those from one kind up. An error's tick is larger. */
    ticks(y, height, run, leastKind) {
        const lines = run.lines.slice(firstFrom(run.lines, this.from), firstFrom(run.lines, this.to + 1));
        const layers = this.found ? [['text', line => this.found.has(line)]] :
            data.lineColours.map((colour, kind) => [colour, line => line[3] === kind]).slice(leastKind);
        for (const [colour, wanted] of layers) {
            let drawnTo = 0;
            for (const line of lines) {
                if (this.x(line[0]) < drawnTo || !wanted(line)) continue;
                if (colour === 'red') this.block(this.x(line[0]) - 1, y, 3, height, colour);
                else this.box(line[0], line[0], y + height / 8, height * 3 / 4, colour);
                drawnTo = Math.floor(this.x(line[0])) + 1;
            }
        }
    }
}
