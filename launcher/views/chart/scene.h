/* What the page and the picture both show: which runs, where on the axis, and under what words. */
#ifndef VIEWS_CHART_SCENE_H
#define VIEWS_CHART_SCENE_H

#include "views/chart/chart.h"
#include "views/chart/data.h"

/* Up to this many runs each get a colour and rows of their own. More get one thin row each. */
#define SCENE_DETAILED_MAX 4

enum panel { PANEL_MEMORY, PANEL_CPU, PANEL_GPU_MEMORY, PANEL_GPU_BUSY, PANELS };
enum colour { BLUE, ORANGE, GREEN, PURPLE, TEAL, RED, GREY, COLOURS };

struct series_look {
    const char *name;
    enum panel panel;
    enum colour colour; /* when there is one run; otherwise the run's own is used */
};

extern const struct series_look SERIES_LOOKS[SERIES_KINDS];
extern const char *const PANEL_NAMES[PANELS];
extern const enum colour OP_COLOURS[OP_COUNT];

struct shown_run {
    const struct analysis *run;
    const struct chart *chart;
    int64_t offset_ns;
    int64_t end_ns; /* on the common axis */
    enum colour colour;
    char label[32]; /* empty when it is the only run */
};

/* Its texts are safe to show, but not escaped for any markup. */
struct scene {
    struct shown_run *runs;
    size_t count;
    int64_t end_ns;
    struct buffer title;
    struct buffer headline;
    struct buffer caveats; /* about the axis and the choice of runs, each ending in a newline */
};

/* Thins the chosen charts to fit one page. They and the runs must outlive the scene. */
void scene_init(struct scene *scene, struct charts *charts, struct runs runs,
                const struct comparison *comparison);
void scene_free(struct scene *scene);

/* NULL for one that is not drawn. */
const struct series *scene_series(const struct scene *scene, size_t run, size_t kind);

/* What a row of calls must say so as not to mislead; empty if its bars tell it all. */
const char *calls_caption(const struct shown_run *shown);

/* Appends a sentence, ending in a newline, for each kind of thing that was thinned. */
void scene_put_thinning(struct buffer *out, const struct scene *scene, bool with_lines);

/* From chart.c. Ends the last run, and returns the chart of each. */
struct chart *charts_finish(struct charts *charts, size_t *count, bool *aligned);

/* Text for HTML or XML, between tags or in double quotes. It must be safe to show already. */
void put_markup(struct buffer *out, struct text text);

#endif
