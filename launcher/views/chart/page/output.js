// The list of output lines. Only the rows in sight exist as elements.
/* global data, byId, firstFrom, clamp, timeLabel */
/* exported Output */

const LINE_HEIGHT = 20;
const LINES_IN_SIGHT = 13;

/** @typedef {[t: number, line: Line, run: Run]} Entry */

class Output {
    /**
     * @param {function(Entry)} onChoose
     * @param {function(?Set<Line>)} onSearch
     */
    constructor(onChoose, onSearch) {
        /** @type {Entry[]} */
        this.all = data.runs.flatMap(run => run.lines.map(line => [line[0], line, run]))
            .sort((a, b) => a[0] - b[0]);
        this.labelWidth = Math.max(...data.runs.map(run => run.label.length));
        this.onChoose = onChoose;
        this.box = byId('lines');
        this.box.addEventListener('scroll', () => this.paint());
        this.box.addEventListener('keydown', event => this.key(event));
        this.box.addEventListener('click', event => {
            const row = event.target.closest('[role=option]');
            if (row) this.choose(Number(row.dataset.index));
        });
        const search = /** @type {HTMLInputElement} */ (byId('search'));
        search.addEventListener('input', () => {
            this.filter(search.value.toLowerCase());
            onSearch(search.value ? new Set(this.entries.map(entry => entry[1])) : null);
        });
        search.addEventListener('keydown', event => {
            if (event.key === 'Enter') this.choose(this.chosen + (event.shiftKey ? -1 : 1));
            else if (event.key === 'ArrowDown' || event.key === 'ArrowUp') this.key(event);
        });
        this.filter('');
    }

    /** @param {string} wanted in lower case */
    filter(wanted) {
        this.entries = this.all.filter(entry => entry[1][2].toLowerCase().includes(wanted));
        this.chosen = -1;
        const total = `${this.all.length} ${this.all.length === 1 ? 'line' : 'lines'}`;
        const kept = data.linesThinned ? ' kept' : '';
        byId('count').textContent = (wanted ? `${this.entries.length} of ` : '') + total + kept;
        byId('rows').style.height = `${this.entries.length * LINE_HEIGHT}px`;
        this.box.scrollTop = 0;
        this.paint();
    }

    /** @param {KeyboardEvent} event */
    key(event) {
        const step = {
            ArrowDown: 1, ArrowUp: -1, PageDown: LINES_IN_SIGHT, PageUp: -LINES_IN_SIGHT,
            End: Infinity, Home: -Infinity,
        }[event.key];
        if (!step) return;
        event.preventDefault();
        this.choose(this.chosen + step);
    }

    /** @param {number} index */
    choose(index) {
        if (!this.entries.length) return;
        this.chosen = clamp(index, 0, this.entries.length - 1);
        const top = this.chosen * LINE_HEIGHT;
        this.box.scrollTop = clamp(this.box.scrollTop, top + LINE_HEIGHT - this.box.clientHeight, top);
        this.paint();
        this.onChoose(this.entries[this.chosen]);
    }

    /** @param {number} t */
    chooseNearest(t) {
        const next = firstFrom(this.entries, t);
        const distance = index => this.entries[index] ? Math.abs(this.entries[index][0] - t) : Infinity;
        this.choose(distance(next - 1) < distance(next) ? next - 1 : next);
    }

    /** @param {Entry} entry @param {number} index */
    row([t, line, run], index) {
        const row = document.createElement('div');
        const place = document.createElement('span');
        place.textContent = `${run.label.padEnd(this.labelWidth)} ${String(line[1]).padStart(7)} ` +
            `${timeLabel(t, 1000).padStart(12)}  `;
        row.append(place, line[2]);
        row.id = `line-${index}`;
        row.dataset.index = String(index);
        row.className = line[3] ? 'error' : '';
        row.style.top = `${index * LINE_HEIGHT}px`;
        row.setAttribute('role', 'option');
        row.setAttribute('aria-selected', String(index === this.chosen));
        return row;
    }

    paint() {
        const first = Math.max(Math.floor(this.box.scrollTop / LINE_HEIGHT) - LINES_IN_SIGHT, 0);
        byId('rows').replaceChildren(...this.entries.slice(first, first + 3 * LINES_IN_SIGHT)
            .map((entry, i) => this.row(entry, first + i)));
        this.box.setAttribute('aria-activedescendant', this.chosen < 0 ? '' : `line-${this.chosen}`);
    }
}
