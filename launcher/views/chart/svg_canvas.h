/* The picture's frame: its geometry, its colours, text and the time axis. */
#ifndef VIEWS_CHART_SVG_CANVAS_H
#define VIEWS_CHART_SVG_CANVAS_H

#include "views/chart/scene.h"

#define SVG_WIDTH 920
#define SVG_MARGIN 20
#define PLOT_LEFT 112
#define PLOT_RIGHT (SVG_WIDTH - SVG_MARGIN)

/* Of the small type, on average and on the generous side. */
#define CHARACTER_WIDTH 6.4

/* Things are drawn from the top down, each moving `y` on. */
struct canvas {
    struct buffer body;
    const struct scene *scene;
    double y;
};

double canvas_x(const struct canvas *canvas, int64_t t_ns);

/* Classes: fN and sN fill and stroke with colour N; the rest are in the style sheet. */
void canvas_text(struct canvas *canvas, double x, double y, const char *classes, struct text text);
void canvas_rect(struct canvas *canvas, double x, double y, double width, double height,
                 const char *classes);

/* Wrapped to the picture's width; a newline starts a new line. */
void canvas_paragraph(struct canvas *canvas, const char *classes, struct text text);

/* A heading, and its legend on as many lines as that needs. */
void canvas_heading(struct canvas *canvas, const char *name, const struct map *legend);

void canvas_time_axis(struct canvas *canvas);

/* Writes the whole document, and frees the body. */
void canvas_finish(struct canvas *canvas, struct buffer *out);

#endif
