/* How the chart looks, on the page and in the picture alike: colours, panels, curves and ticks. */
#ifndef VIEWS_CHART_LOOK_H
#define VIEWS_CHART_LOOK_H

#include "views/chart/data.h"

/* Those before RED also tell runs, functions and processes apart. OLIVE and BROWN make up for those
 * that several runs take. */
// clang-format off
enum colour {
    BLUE, ORANGE, GREEN, PURPLE, TEAL, PINK, OLIVE, BROWN, RED,
    GREY, PAGE, TEXT, DIM, GRID, PANEL, COLOURS
};
// clang-format on
#define DISTINCT_COLOURS 6 /* in one panel */

struct colour_look {
    const char *name;
    const char *light;
    const char *dark;
};

/* The steps between ticks that one unit offers, as multiples of its size, up to a 0. An axis is a
 * list of units in rising order, up to one with no suffix. */
struct tick_unit {
    const char *suffix;
    double size;
    double steps[10];
};

enum panel {
    PANEL_MEMORY,
    PANEL_PROCESSES,
    PANEL_HEAP,
    PANEL_CPU,
    PANEL_GPU_MEMORY,
    PANEL_GPU_BUSY,
    PANEL_COPIES,
    PANEL_TIMED,
    PANELS,
};

struct panel_look {
    const char *name;
    const struct tick_unit *axis;
    const char *unit; /* how the page formats a value: a key of VALUE_LABELS in model.js */
    int64_t least_peak;
    int ticks; /* at most */
    int height;
    bool has_totals; /* its curves slope; all others are steps */
};

/* In the order in which they are painted. */
enum stroke { STROKE_THIN, STROKE_FILLED, STROKE_PLAIN, STROKE_DASHED, STROKES };

struct series_look {
    const char *name;
    enum panel panel;
    enum colour colour; /* when there is one run; otherwise the run's own is used */
    enum stroke stroke; /* thin ones are left out when there are several runs */
};

extern const struct colour_look PALETTE[];
extern const struct tick_unit TIME_AXIS[]; /* in microseconds */
extern const struct panel_look PANEL_LOOKS[];
extern const struct series_look SERIES_LOOKS[];
extern const enum colour LINE_COLOURS[];

/* The first step that is no smaller than `least`, and its unit. The page does the same as it zooms.
 */
double tick_step(const struct tick_unit *axis, double least, const struct tick_unit **unit);

#endif
