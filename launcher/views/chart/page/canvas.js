// A canvas with a time axis, and its drawing primitives.
/* global data, clamp */
/* exported TimeCanvas */

const RIGHT = 8;
const NARROW_BELOW = 560;

class TimeCanvas {
    /** @param {HTMLCanvasElement} canvas */
    constructor(canvas) {
        this.canvas = canvas;
        this.context = canvas.getContext('2d');
        this.from = 0;
        this.to = data.end;
    }

    /** Takes the canvas's width, of which `left` is for the names of ticks and rows. */
    measure() {
        this.width = Math.max(this.canvas.clientWidth, 120);
        this.isNarrow = this.width < NARROW_BELOW;
        this.left = this.isNarrow ? 60 : 104;
        this.span = this.width - this.left - RIGHT;
    }

    clear() {
        const style = getComputedStyle(this.canvas);
        const known = {};
        this.colour = name => known[name] || (known[name] = style.getPropertyValue(`--${name}`));
        this.height = this.canvas.clientHeight;
        this.canvas.width = this.width * devicePixelRatio;
        this.canvas.height = this.height * devicePixelRatio;
        this.context.scale(devicePixelRatio, devicePixelRatio);
        this.context.font = '12px system-ui, sans-serif';
    }

    /** @param {number} t */
    x(t) {
        return this.left + (t - this.from) / (this.to - this.from) * this.span;
    }

    /** @param {number} x */
    time(x) {
        return this.from + clamp((x - this.left) / this.span, 0, 1) * (this.to - this.from);
    }

    /** @param {number} t */
    shows(t) {
        return t >= this.from && t <= this.to;
    }

    text(words, x, y, colour = 'dim', align = 'left') {
        this.context.fillStyle = this.colour(colour);
        this.context.textAlign = align;
        this.context.fillText(words, x, y);
    }

    /** The text, cut with an ellipsis to a width; empty if too little would be left. */
    fit(words, width) {
        const fits = text => this.context.measureText(text).width <= width;
        if (fits(words)) return words;
        const characters = [...words].slice(0, width / 3);
        while (characters.length > 2 && !fits(`${characters.join('')}…`)) characters.pop();
        return characters.length > 2 ? `${characters.join('')}…` : '';
    }

    block(x, y, width, height, colour) {
        this.context.fillStyle = this.colour(colour);
        this.context.fillRect(x, y, width, height);
    }

    /** Fills the visible part of an interval. @returns {?[x: number, width: number]} */
    box(start, end, y, height, colour, alpha = 1, gap = 0) {
        if (end < this.from || start > this.to) return null;
        const x = this.x(Math.max(start, this.from));
        const width = Math.max(this.x(Math.min(end, this.to)) - x - gap, 1);
        this.context.globalAlpha = alpha;
        this.context.fillStyle = this.colour(colour);
        this.context.fillRect(width > 1 ? x : Math.floor(x), y, width, height);
        this.context.globalAlpha = 1;
        return [x, width];
    }

    /** @param {Path2D} path @param {string} colour */
    stroke(path, colour, {width = 1, alpha = 1, dashed = false} = {}) {
        this.context.save();
        Object.assign(this.context,
            {strokeStyle: this.colour(colour), lineJoin: 'round', lineWidth: width, globalAlpha: alpha});
        this.context.setLineDash(dashed ? [5, 3] : []);
        this.context.stroke(path);
        this.context.restore();
    }

    /** @param {Path2D} path @param {string} colour */
    fill(path, colour, alpha = 1) {
        this.context.fillStyle = this.colour(colour);
        this.context.globalAlpha = alpha;
        this.context.fill(path);
        this.context.globalAlpha = 1;
    }

    /** Paints, clipped to a rectangle. */
    within(x, y, width, height, paint) {
        this.context.save();
        this.context.beginPath();
        this.context.rect(x, y, width, height);
        this.context.clip();
        paint();
        this.context.restore();
    }

    hatch([x, width], y, height) {
        const path = new Path2D();
        for (let at = x - height; at < x + width; at += 7) {
            path.moveTo(at, y + height);
            path.lineTo(at + height, y);
        }
        this.within(x, y, width, height, () => this.stroke(path, 'grey', {alpha: 0.5}));
    }
}
