// The list of output lines. Only the visible rows exist as elements.
/* global data, ERROR_KIND, byId, make, firstFrom, nearest, errorNear, clamp, timeLabel */
/* exported Output */

const LINE_HEIGHT = 20;
const VISIBLE_LINES = 13;
const ROWS_AROUND = 30; // kept beyond the visible ones, for smooth scrolling
const SELECTED_ROWS_MAX = 10000;
const KIND_CLASSES = ['', 'stderr', 'error']; // as enum line_kind

/** @typedef {[t: number, line: Line, run: Run, place: number]} Entry `place` is among all entries */

function countOf(count, noun) {
    return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

class Output {
    /**
     * @param {function(Entry)} onChoose
     * @param {function(?Set<Line>)} onSearch
     */
    constructor(onChoose, onSearch) {
        /** @type {Entry[]} */
        this.all = data.runs.flatMap(run => run.lines.map(line => [line[0], line, run, 0]))
            .sort((a, b) => a[0] - b[0]);
        this.all.forEach((entry, place) => entry[3] = place);
        /** @type {Entry[]} those of the run that is picked, which the search found */
        this.entries = [];
        /** @type {?Entry} */
        this.chosen = null;
        /** @type {?Entry} the one that the list was showing, if none is chosen */
        this.place = null;
        /** @type {Map<number, HTMLElement>} by index in `entries` */
        this.rows = new Map();
        this.labelWidth = Math.max(...data.runs.map(run => run.label.length));
        this.numberWidth = String(this.all.reduce((most, [, line]) => Math.max(most, line[1]), 0)).length;
        this.timeWidth = timeLabel(data.end, 1000).length;
        this.onChoose = onChoose;
        this.onSearch = onSearch;
        this.box = byId('lines');
        this.search = /** @type {HTMLInputElement} */ (byId('search'));
        this.whose = /** @type {HTMLSelectElement} */ (byId('whose'));
        this.whose.hidden = data.runs.length === 1;
        this.whose.append(new Option('all runs', ''),
            ...data.runs.map((run, index) => new Option(run.label, index)));
        this.listen();
        this.filter();
    }

    listen() {
        this.box.addEventListener('scroll', () => this.paint());
        this.box.addEventListener('keydown', event => this.key(event));
        this.box.addEventListener('click', event => {
            const row = event.target.closest('[role=option]');
            if (row && getSelection().isCollapsed) this.choose(Number(row.dataset.index));
        });
        byId('errors').addEventListener('click', () => this.nextError());
        this.whose.addEventListener('change', () => this.filter());
        this.search.addEventListener('input', () => this.filter());
        this.search.addEventListener('keydown', event => {
            if (event.key === 'Enter') this.step(event.shiftKey ? -1 : 1);
            else if (event.key === 'ArrowDown' || event.key === 'ArrowUp') this.key(event);
        });
    }

    /** @param {Entry[]} entries */
    offerErrors(entries) {
        this.errors = entries.filter(([, line]) => line[3] === ERROR_KIND);
        const count = this.errors.length;
        byId('errors').hidden = !count;
        byId('errors').textContent = count === 1 ? 'Go to the error' : `Next of ${count} errors`;
    }

    /** Shows it among the lines around it. */
    nextError() {
        const next = this.errors.find(entry => this.chosen && entry[3] > this.chosen[3]) || this.errors[0];
        this.search.value = '';
        this.filter();
        this.choose(this.indexFrom(next), true);
    }

    /** The index in `entries` of this one, or of the next that is there. @param {Entry} entry */
    indexFrom(entry) {
        let index = firstFrom(this.entries, entry[0]);
        while (index < this.entries.length && this.entries[index][3] < entry[3]) index++;
        return index;
    }

    /** Applies the search. Clearing it returns to the chosen line, or to the earlier scroll position. */
    filter() {
        const wanted = this.search.value.toLowerCase();
        const run = data.runs[this.whose.value];
        const own = run ? this.all.filter(entry => entry[2] === run) : this.all;
        if (!this.searched) this.place = this.entries[Math.round(this.box.scrollTop / LINE_HEIGHT)];
        this.searched = wanted;
        this.entries = wanted ? own.filter(([, line]) => line[2].toLowerCase().includes(wanted)) : own;
        this.offerErrors(own);
        byId('count').textContent = (wanted || run ? `${this.entries.length} of ` : '') +
            countOf(this.all.length, 'line');
        this.box.hidden = !this.entries.length;
        this.explain(run ? ` of ${run.label}` : '', own.length > 0);
        this.rows.clear();
        byId('rows').replaceChildren();
        byId('rows').style.height = `${this.entries.length * LINE_HEIGHT}px`;
        if (this.chosen && this.entries[this.indexFrom(this.chosen)] === this.chosen)
            this.scrollTo(this.indexFrom(this.chosen), true);
        else this.box.scrollTop = !wanted && this.place ? this.indexFrom(this.place) * LINE_HEIGHT : 0;
        this.paint();
        this.onSearch(wanted ? new Set(this.entries.map(([, line]) => line)) : null);
    }

    /** Says why the list is empty, if it is. */
    explain(whose, hasLines) {
        const why = hasLines ? `No line${whose} on this page contains “${this.search.value}”.` :
            `No output${whose} was recorded.`;
        const whole = hasLines ? 'Every recorded line was searched, ignoring case.' : '';
        byId('none').hidden = this.entries.length > 0;
        byId('none').textContent = `${why}\n${data.missingLines || whole}`.trim();
    }

    /** @param {KeyboardEvent} event */
    key(event) {
        const step = {
            ArrowDown: 1, ArrowUp: -1, PageDown: VISIBLE_LINES, PageUp: -VISIBLE_LINES,
            End: Infinity, Home: -Infinity,
        }[event.key];
        if (!step) return;
        event.preventDefault();
        this.step(step);
    }

    /** Moves the choice by a number of rows. If the chosen one is not listed, it counts from the top. */
    step(rows) {
        const index = this.chosen ? this.indexFrom(this.chosen) : -1;
        this.choose((this.chosen && this.entries[index] === this.chosen ? index : -1) + rows);
    }

    /** @param {number} index @param {boolean} centred or else scrolled no further than it must be */
    scrollTo(index, centred) {
        const top = index * LINE_HEIGHT;
        const lowest = top + LINE_HEIGHT - this.box.clientHeight;
        this.box.scrollTop = centred ? (top + lowest) / 2 : clamp(this.box.scrollTop, lowest, top);
    }

    /** @param {number} index @param {boolean} centred */
    select(index, centred) {
        this.chosen = this.entries[index];
        this.scrollTo(index, centred);
        this.paint();
    }

    /** Selects a line, and has the chart go to it. @param {number} index */
    choose(index, centred = false) {
        if (!this.entries.length) return;
        this.select(clamp(index, 0, this.entries.length - 1), centred);
        this.onChoose(this.chosen);
    }

    /**
     * Selects an error that is within reach of the cursor, or else the nearest line in view.
     * @param {Cursor} cursor @param {number} reach @param {Chart} view @returns {Entry|undefined}
     */
    selectNear({t, run}, reach, view) {
        if (run && this.whose.value && data.runs[this.whose.value] !== run) {
            this.whose.value = String(data.runs.indexOf(run));
            this.filter();
        }
        const error = run && errorNear(run, t, reach);
        const entry = this.entries.find(([, line]) => line === error) ||
            nearest(this.entries, t, view.from, view.to, each => !run || each[2] === run);
        if (entry) this.select(this.indexFrom(entry), true);
        return entry;
    }

    /** @param {number} index */
    row(index) {
        const [t, [, number, text, kind], run] = this.entries[index];
        const place = `${run.label.padEnd(this.labelWidth)} ${String(number).padStart(this.numberWidth)}  ` +
            `${timeLabel(t, 1000).padStart(this.timeWidth)} `;
        const row = make('div', KIND_CLASSES[kind], make('span', '', place), text || make('br', ''));
        row.id = `line-${index}`;
        row.dataset.index = String(index);
        row.setAttribute('role', 'option');
        return row;
    }

    /** The rows that must exist: those around the visible ones, and all from there to selected text. */
    neededRows() {
        const top = Math.floor(this.box.scrollTop / LINE_HEIGHT);
        const around = [Math.max(top - ROWS_AROUND, 0),
            Math.min(top + VISIBLE_LINES + ROWS_AROUND, this.entries.length)];
        if (getSelection().isCollapsed || !this.box.contains(getSelection().anchorNode)) return around;
        const first = Math.min(around[0], ...this.rows.keys());
        const end = Math.max(around[1], Math.max(...this.rows.keys()) + 1);
        if (end - first <= SELECTED_ROWS_MAX) return [first, end];
        getSelection().removeAllRanges(); // or a part of it would be copied as if it were the whole
        return around;
    }

    /** Rows that are still needed are kept, since replacing one would end a selection of its text. */
    paint() {
        const [first, end] = this.neededRows();
        byId('rows').style.paddingTop = `${first * LINE_HEIGHT}px`;
        for (const [index, row] of this.rows) {
            if (index >= first && index < end) continue;
            row.remove();
            this.rows.delete(index);
        }
        this.box.removeAttribute('aria-activedescendant');
        for (let index = end - 1; index >= first; index--) {
            if (!this.rows.has(index))
                this.rows.set(index, byId('rows').insertBefore(this.row(index), this.rows.get(index + 1)));
            const isChosen = this.entries[index] === this.chosen;
            this.rows.get(index).setAttribute('aria-selected', String(isChosen));
            if (isChosen) this.box.setAttribute('aria-activedescendant', `line-${index}`);
        }
    }
}
