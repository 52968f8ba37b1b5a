// The flame graph, with callers above callees. Only frames that are wide enough to see are elements.
/* global data, byId, make, makeKey, timeLabel, VALUE_LABELS */
/* exported FlameGraph */

const FRAME_HEIGHT = 20;
const LEAST_FRAME_PIXELS = 2;
const LEAST_NAMED_PIXELS = 24;
const STRONGEST_CHANGE_FROM = 0.1; // of the whole, so that noise alone stays pale

/**
 * @typedef {[node: number, weight: number, from?: number, to?: number]} Stack
 * @typedef {{label: string, runs: number, whole: Stack[], timed: Stack[]}} Side
 * @typedef {{name: string, unit: string, sides: Side[], names: [name: string, isUsers: number][],
 *     nodes: [parent: number, name: number][]}} Flame nodes count from 1, and follow their parents
 * @typedef {{name: string, isUsers: number, parent?: Frame, children: Frame[], sums: number[],
 *     width: number}} Frame it has a sum for each side, and its width is that of all together
 */

/** @param {number} part @param {number} whole */
function percent(part, whole) {
    return `${Number((100 * part / whole || 0).toFixed(1))}%`;
}

class FlameGraph {
    /** @param {{from: number, to: number}} view the chart's */
    constructor(view) {
        this.view = view;
        this.box = byId('frames');
        this.search = /** @type {HTMLInputElement} */ (byId('flame-search'));
        const kinds = /** @type {HTMLSelectElement} */ (byId('flame-kind'));
        kinds.append(...data.flames.map(({name, sides}) =>
            new Option(`${name} ${sides.map(side => side.label).join(' → ')}`)));
        kinds.hidden = data.flames.length === 1;
        byId('flame').hidden = false;
        this.load(data.flames[0]);

        const frameOf = event => event.target.frame || this.focus;
        this.box.addEventListener('pointerover', event => this.describe(frameOf(event)));
        this.box.addEventListener('pointerleave', () => this.describe(this.focus));
        this.box.addEventListener('click', event => this.zoom(frameOf(event)));
        this.box.addEventListener('keydown', event => this.key(event));
        this.search.addEventListener('input', () => this.paint());
        this.search.addEventListener('keydown', event => event.key === 'Enter' && this.nextMatch());
        kinds.addEventListener('change', () => {
            this.load(data.flames[kinds.selectedIndex]);
            this.update();
        });
    }

    /** @param {Flame} flame */
    load(flame) {
        this.flame = flame;
        this.compares = flame.sides.length > 1;
        /** @type {Frame[]} */
        this.frames = [{name: 'all', isUsers: 0, children: []}];
        for (const [above, index] of flame.nodes) {
            const [[name, isUsers], parent] = [flame.names[index], this.frames[above]];
            parent.children.push({name, isUsers, parent, children: []});
            this.frames.push(parent.children[parent.children.length - 1]);
        }
        for (const {children} of this.frames) children.sort((a, b) => a.name < b.name ? -1 : 1);
        this.root = this.focus = this.frames[0];
        const keys = this.compares ? [['red', `more in ${flame.sides[1].label}`], ['teal', 'less']] :
            [['orange', 'your code'], ['grey', 'system and libraries']];
        byId('flame-keys').replaceChildren(...[...keys, ['purple', 'found']].map(([colour, words]) =>
            make('span', '', makeKey(colour, false), words)));
    }

    /** Weighs the frames for the chart's view. An interval that is partly in view counts in part. */
    update() {
        const {from, to} = this.view;
        const {sides, name} = this.flame;
        const zoomed = to - from < data.end && sides[0].timed.length > 0;
        let [first, last] = [from, to];
        for (const frame of this.frames) frame.sums = sides.map(() => 0);
        sides.forEach((side, index) => {
            for (const [node, weight, start, end] of zoomed ? side.timed : side.whole) {
                if (start > to || end <= from) continue;
                const part = end > start ? (Math.min(end, to) - Math.max(start, from)) / (end - start) : 1;
                this.frames[node].sums[index] += weight * part / (this.compares ? side.runs : 1);
                if (zoomed && part) [first, last] = [Math.min(first, start), Math.max(last, end)];
            }
        });
        for (const frame of [...this.frames].reverse()) {
            frame.width = frame.sums.reduce((sum, each) => sum + each);
            if (frame.parent) frame.sums.forEach((sum, index) => frame.parent.sums[index] += sum);
        }
        const range = (start, end) => [start, end].map(t => timeLabel(t, (to - from) / 100)).join(' to ');
        const [{label, runs}] = sides;
        byId('flame-range').textContent = [name,
            this.compares ? 'mean of a run; widths add both sides' : runs > 1 && `sum of ${runs} runs`,
            !this.compares && label && `only ${label} has samples`, zoomed && range(from, to),
            range(first, last) !== range(from, to) && `estimated from the samples of ${range(first, last)}`,
        ].filter(Boolean).join(', ');
        this.paint();
    }

    /** @param {number[]} sums */
    figures(sums) {
        const label = VALUE_LABELS[this.flame.unit];
        const each = this.flame.sides.map((side, index) => (side.label && `${side.label}: `) +
            `${label(sums[index])} (${percent(sums[index], this.root.sums[index])})`);
        const change = sums[1] - sums[0];
        if (change) each.push(`${change < 0 ? '−' : '+'}${label(Math.abs(change))}`);
        return each.join(', ');
    }

    /** @param {Frame} frame */
    describe(frame) {
        byId('frame').replaceChildren(...this.root.width ?
            [make('b', '', frame.name), ` ${this.figures(frame.sums)}`] : ['No samples fall in this range.']);
    }

    /** @param {Frame} frame */
    isFound(frame) {
        const wanted = this.search.value.toLowerCase();
        return wanted && frame.parent && frame.name.toLowerCase().includes(wanted);
    }

    /** The outermost frames that the search finds, so that no time counts twice. @returns {Frame[]} */
    matches(frame = this.root) {
        if (!frame.width) return [];
        return this.isFound(frame) ? [frame] : frame.children.flatMap(child => this.matches(child));
    }

    nextMatch() {
        const matches = this.matches().sort((a, b) => b.width - a.width);
        this.zoom(matches[matches.indexOf(this.focus) + 1] || matches[0]);
    }

    /** @param {Frame} [frame] */
    zoom(frame = this.focus) {
        this.focus = frame;
        this.paint();
        this.box.querySelector('.focus').scrollIntoView({block: 'nearest'});
    }

    /** @param {KeyboardEvent} event */
    key(event) {
        const {parent, children} = this.focus;
        const row = parent ? parent.children.filter(frame => frame.width) : [];
        const targets = {
            ArrowUp: parent, ArrowDown: [...children].sort((a, b) => b.width - a.width)[0], Escape: this.root,
            ArrowLeft: row[row.indexOf(this.focus) - 1], ArrowRight: row[row.indexOf(this.focus) + 1],
        };
        if (!(event.key in targets) || event.altKey) return;
        event.preventDefault();
        this.zoom(targets[event.key]);
    }

    /** @param {Frame} frame @param {number} strongest the change that gets the fullest colour */
    background(frame, strongest) {
        const change = frame.sums[1] - frame.sums[0];
        const [colour, strength] = this.isFound(frame) ? ['purple', 0.9] :
            this.compares ? [change > 0 ? 'red' : 'teal', Math.abs(change) / strongest] :
                frame.isUsers ? ['orange', 0.6] : ['grey', 0.3];
        return `color-mix(in srgb, var(--${colour}) ${55 * strength || 0}%, var(--grid))`;
    }

    paint() {
        while (!this.focus.width && this.focus.parent) this.focus = this.focus.parent;
        const strongest = this.frames.reduce((most, {sums}) => Math.max(most, Math.abs(sums[1] - sums[0])),
            STRONGEST_CHANGE_FROM * this.root.sums[0]);
        const pixels = this.box.clientWidth;
        const elements = document.createDocumentFragment();
        let rows = 0; // down to the last name; deeper and narrower frames are scrolled to
        const add = (frame, depth, left, width, className) => {
            const element = elements.appendChild(Object.assign(make('div', className, frame.name), {frame}));
            Object.assign(element.style, {top: `${depth * FRAME_HEIGHT}px`, left: `${100 * left}%`,
                width: `${100 * width}%`, background: this.background(frame, strongest)});
            if (width * pixels < LEAST_NAMED_PIXELS) element.classList.add('unnamed');
            else rows = Math.max(rows, depth + 1);
        };
        const addTree = (frame, depth, left) => {
            add(frame, depth, left, frame.width / this.focus.width || 1, frame === this.focus ? 'focus' : '');
            for (const child of frame.children) {
                const width = child.width / this.focus.width;
                if (width * pixels >= LEAST_FRAME_PIXELS) addTree(child, depth + 1, left);
                left += width;
            }
        };
        const callers = [];
        for (let frame = this.focus.parent; frame; frame = frame.parent) callers.unshift(frame);
        callers.forEach((frame, depth) => add(frame, depth, 0, 1, 'caller'));
        addTree(this.focus, callers.length, 0);
        this.box.style.height = `${rows * FRAME_HEIGHT}px`;
        this.box.replaceChildren(elements);
        this.describe(this.focus);

        const matches = this.matches();
        const found = this.root.sums.map((_, side) => matches.reduce((sum, {sums}) => sum + sums[side], 0));
        byId('flame-found').textContent = !this.search.value ? '' :
            matches.length ? `found: ${this.figures(found)}` : 'not found in these samples';
    }
}
