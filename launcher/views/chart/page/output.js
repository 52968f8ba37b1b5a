// The list of output lines. Only the visible rows exist as elements.
/* global data, byId, make, firstFrom, clamp, timeLabel */
/* exported Output */

const LINE_HEIGHT = 20;
const VISIBLE_LINES = 13;
const ROWS_AROUND = 30; // kept beyond the visible ones, for a selection that scrolls
const KIND_CLASSES = ['', 'stderr', 'error']; // as enum line_kind
const ERROR_KIND = 2;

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
        /** @type {Entry[]} those that the search found */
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
        this.listen();
        this.offerErrors();
        this.filter();
    }

    listen() {
        this.box.addEventListener('scroll', () => this.paint());
        this.box.addEventListener('keydown', event => this.key(event));
        this.box.addEventListener('click', event => {
            const row = event.target.closest('[role=option]');
            if (row && getSelection().isCollapsed) this.choose(Number(row.dataset.index));
        });
        this.search.addEventListener('input', () => this.filter());
        this.search.addEventListener('keydown', event => {
            if (event.key === 'Enter') this.step(event.shiftKey ? -1 : 1);
            else if (event.key === 'ArrowDown' || event.key === 'ArrowUp') this.key(event);
        });
    }

    /** A button that goes from one error to the next, among the lines around them. */
    offerErrors() {
        const errors = this.all.filter(([, line]) => line[3] === ERROR_KIND);
        const button = byId('errors');
        button.hidden = !errors.length;
        button.textContent = errors.length === 1 ? 'Go to the error' : `Next of ${errors.length} errors`;
        button.addEventListener('click', () => {
            const next = errors.find(entry => this.chosen && entry[3] > this.chosen[3]) || errors[0];
            this.search.value = '';
            this.filter();
            this.choose(next[3], true);
        });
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
        if (this.entries === this.all) this.place = this.all[Math.round(this.box.scrollTop / LINE_HEIGHT)];
        this.entries = wanted ? this.all.filter(([, line]) => line[2].toLowerCase().includes(wanted)) :
            this.all;
        byId('count').textContent = (wanted ? `${this.entries.length} of ` : '') +
            countOf(this.all.length, 'line');
        this.box.hidden = !this.entries.length;
        this.explain();
        this.rows.clear();
        byId('rows').replaceChildren();
        byId('rows').style.height = `${this.entries.length * LINE_HEIGHT}px`;
        if (this.chosen && this.entries[this.indexFrom(this.chosen)] === this.chosen)
            this.scrollTo(this.indexFrom(this.chosen), true);
        else this.box.scrollTop = !wanted && this.place ? this.place[3] * LINE_HEIGHT : 0;
        this.paint();
        this.onSearch(wanted ? new Set(this.entries.map(([, line]) => line)) : null);
    }

    /** Says why the list is empty, if it is. */
    explain() {
        const why = this.all.length ? `No line on this page contains “${this.search.value}”.` :
            'No output was recorded.';
        const whole = this.all.length ? 'Every recorded line was searched, ignoring case.' : '';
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

    /** @param {number} index */
    choose(index, centred = false) {
        if (!this.entries.length) return;
        index = clamp(index, 0, this.entries.length - 1);
        this.chosen = this.entries[index];
        this.scrollTo(index, centred);
        this.paint();
        this.onChoose(this.chosen);
    }

    /** @param {number} t @param {Run} [run] whose line it must be */
    chooseNearest(t, run) {
        const entries = run ? this.entries.filter(entry => entry[2] === run) : this.entries;
        const next = firstFrom(entries, t);
        const distance = index => entries[index] ? Math.abs(entries[index][0] - t) : Infinity;
        const nearest = entries[distance(next - 1) < distance(next) ? next - 1 : next];
        if (nearest) this.choose(this.indexFrom(nearest), true);
    }

    /** @param {number} index */
    row(index) {
        const [t, [, number, text, kind], run] = this.entries[index];
        const place = `${run.label.padEnd(this.labelWidth)} ${String(number).padStart(this.numberWidth)}  ` +
            `${timeLabel(t, 1000).padStart(this.timeWidth)} `;
        const row = make('div', KIND_CLASSES[kind], make('span', '', place), text);
        row.id = `line-${index}`;
        row.dataset.index = String(index);
        row.style.top = `${index * LINE_HEIGHT}px`;
        row.setAttribute('role', 'option');
        return row;
    }

    /** Rows that remain visible are kept, since replacing one would end a selection of its text. */
    paint() {
        const top = Math.floor(this.box.scrollTop / LINE_HEIGHT);
        const first = Math.max(top - ROWS_AROUND, 0);
        const end = Math.min(top + VISIBLE_LINES + ROWS_AROUND, this.entries.length);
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
