/* What the page and the picture both show: the runs, their positions, colours and captions. The two
 * differ only in how they paint it. */
#ifndef VIEWS_CHART_SCENE_H
#define VIEWS_CHART_SCENE_H

#include "views/chart/look.h"

/* Up to this many runs each get a colour and rows of their own. With more, the chart is compact:
 * each run has one thin row, and only the slowest, the largest and the first to fail are
 * highlighted. */
#define SCENE_DETAILED_MAX 4
#define SCENE_LANES_MAX 8
#define SCENE_LAYERS (2 * STROKES)

struct curve {
    char name[192];
    const struct series *series;
    enum panel panel;
    enum colour colour;
    enum stroke stroke;
    int layer;      /* 0 is at the back */
    int64_t end_ns; /* on the common axis */
    bool hidden;    /* it is only in the page's tooltip */
};

struct shown_run {
    const struct analysis *run;
    struct chart *chart;
    const char *label; /* empty when it is the only run */
    int64_t offset_ns;
    int64_t end_ns; /* on the common axis */
    enum colour colour;
    bool faint;            /* not highlighted in a compact chart */
    int lanes;             /* of phases and marks to draw; may be 0 */
    const char *caption;   /* explains an empty or incomplete row of calls; may be empty */
    char name[96];         /* the label, and which run this is if a side has several */
    struct buffer curves;  /* struct curve */
    struct buffer failure; /* "was killed by SIGSEGV after 2 s"; empty if it did not fail */
};

/* A label above the chart, with a line down to a peak or a failure. */
struct callout {
    struct shown_run *shown;
    enum colour colour;
    int64_t t_ns;     /* on the common axis; ABSENT for a peak whose time is not known */
    int64_t peak_kib; /* ABSENT for a failure */
    bool missed;      /* the peak fell between samples */
    struct buffer label;
};

/* Kept in a map, under its label. */
struct legend_entry {
    enum colour colour;
    bool dashed;
};

/* Its texts are safe to show, but not escaped for any markup. */
struct scene {
    struct numbered_run *numbered;
    struct shown_run *runs; /* in the same order */
    size_t count;
    bool compact;
    bool compares; /* the runs are sides, and the first is the reference */
    bool any_failed;
    int calls_height;       /* of a row in a compact chart */
    int64_t origin_unix_us; /* the axis's 0; ABSENT if each run starts there */
    int64_t end_ns;
    struct buffer title;
    struct buffer headline;
    struct buffer explanation; /* of a comparison's headline: whole lines, aligned under labels */
    struct buffer caveats;     /* what was left out or may mislead, each ending in a newline */
    struct buffer callouts;    /* struct callout */
    struct map timed;          /* enum colour, for each of the charts' timed curves that is drawn */
    struct map legends[PANELS];
    struct map calls_legend;
};

#define scene_each(shown, scene) \
    for (struct shown_run *shown = (scene)->runs; shown < (scene)->runs + (scene)->count; shown++)

static inline bool ended_badly(const struct analysis *run)
{
    return run_has_failed(run) && !run->running;
}

/* scene.c */

/* Thins the chosen charts, except their lines, to fit one page. The charts and the runs must
 * outlive the scene. */
void scene_init(struct scene *scene, const struct export_file *file, struct runs runs,
                const struct comparison *comparison);
void scene_free(struct scene *scene);

/* Shares this many bytes among the runs' lines. What one does not need goes to the others. */
void scene_fit_lines(struct scene *scene, size_t room);

/* curves.c */

void scene_make_curves(struct scene *scene);

/* The highest value in a panel, or ABSENT if it has no curve. */
int64_t scene_panel_peak(const struct scene *scene, enum panel panel);

enum colour scene_call_colour(const struct scene *scene, const struct bar *bar);

/* A timed function has a row of its own; `function` is NULL for the row of all other calls. */
bool bar_is_in_row(const struct bar *bar, const char *function);
bool shown_has_row(const struct shown_run *shown, const char *function);

/* captions.c */

/* A sentence for each of the first few ways in which the runs failed, the earliest first. */
void scene_describe_failures(struct scene *scene, const struct numbered_run *runs, size_t count,
                             int64_t origin_unix_us);
void scene_callout_failure(struct scene *scene, struct shown_run *shown);
void scene_callout_peak(struct scene *scene, struct shown_run *shown);

/* "300 MiB at 1.2 s, in phase load". Memory must have been measured. */
void put_peak(struct buffer *out, const struct shown_run *shown);

/* Adds to the caveats what was thinned. `searchable` says that the lines' text is shown. */
void scene_note_thinning(struct scene *scene, bool searchable);

/* Why a line that was printed may not be found. Empty if there is no reason. */
void scene_put_missing_lines(struct buffer *out, const struct scene *scene);

/* Text for HTML or XML, between tags or in double quotes. It must be safe to show already. */
void put_markup(struct buffer *out, struct text text);

/* html_data.c */

/* The chart's data, in about `room` bytes: the lines get what the rest leaves. */
void html_put_data(struct output *output, struct scene *scene, struct text flames, size_t room);

/* How much of the page it will take, once it is escaped. */
size_t html_json_size(const struct buffer *json);

/* html_flames.c */

/* Fills an empty buffer with the JSON of the flame graphs, which pool all the runs. */
void html_put_flames(struct buffer *out, const struct scene *scene, struct runs runs,
                     const struct comparison *comparison);

#endif
