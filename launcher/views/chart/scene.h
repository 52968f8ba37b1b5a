/* What the page and the picture both show: which runs, where, in what colours and under what words.
 * The two differ only in how they paint it. */
#ifndef VIEWS_CHART_SCENE_H
#define VIEWS_CHART_SCENE_H

#include "views/chart/chart.h"
#include "views/chart/look.h"

/* Up to this many runs each get a colour and rows of their own. More are a crowd, with one thin row
 * each, in which only the slowest and the largest stand out. */
#define SCENE_DETAILED_MAX 4
#define SCENE_LANES_MAX 8
#define SCENE_LAYERS (2 * STROKES)

struct shown_run {
    const struct analysis *run;
    const struct chart *chart;
    const char *label; /* empty when it is the only run */
    int64_t offset_ns;
    int64_t end_ns; /* on the common axis */
    enum colour colour;
    bool faint;          /* one of a crowd */
    int lanes;           /* of phases and marks to draw; may be 0 */
    const char *caption; /* what its row of calls must say so as not to mislead; may be empty */
};

/* Kept in a map, under its words. */
struct legend_entry {
    enum colour colour;
    bool dashed;
};

/* Its texts are safe to show, but not escaped for any markup. */
struct scene {
    struct numbered_run *numbered;
    struct shown_run *runs; /* in the same order */
    size_t count;
    bool crowd;
    int calls_height; /* of a row in a crowd */
    int64_t end_ns;
    struct buffer title;
    struct buffer headline;
    struct buffer caveats; /* what was left out or may mislead, each ending in a newline */
    bool lines_thinned;
    struct map memory_legend;
    struct map calls_legend;
};

struct curve {
    const struct series *series; /* NULL for one that is not drawn */
    enum colour colour;
    enum stroke stroke;
    int layer; /* 0 is at the back */
};

/* Thins the chosen charts to fit one page. They and the runs must outlive the scene. */
void scene_init(struct scene *scene, const struct export_file *file, struct runs runs,
                const struct comparison *comparison);
void scene_free(struct scene *scene);
struct curve scene_curve(const struct scene *scene, const struct shown_run *shown, size_t kind);

/* Adds to the caveats what was thinned. `searchable` says that the lines' text is shown. */
void scene_admit_thinning(struct scene *scene, bool searchable);

#define scene_each(shown, scene) \
    for (struct shown_run *shown = (scene)->runs; shown < (scene)->runs + (scene)->count; shown++)

/* Text for HTML or XML, between tags or in double quotes. It must be safe to show already. */
void put_markup(struct buffer *out, struct text text);

#endif
