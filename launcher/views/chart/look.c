/* The chart's colours, axes, panels and curves. */
#include "views/chart/look.h"

// clang-format off
const struct colour_look PALETTE[] = {
    {"blue", "#2f6fde", "#6aa5ff"}, {"orange", "#d9690a", "#f5a04a"},
    {"green", "#23914b", "#52c47b"}, {"purple", "#9256d9", "#bb8ff5"},
    {"teal", "#0e98a8", "#45c6d4"}, {"pink", "#c9439b", "#f28bcd"},
    {"olive", "#7d8500", "#c3cc3f"}, {"brown", "#7a4f35", "#b8957d"},
    {"red", "#d5303e", "#ff7580"}, {"grey", "#7a8491", "#98a2af"},
    {"page", "#fff", "#0d1117"}, {"text", "#1c2128", "#e6edf3"}, {"dim", "#59636e", "#9aa4b0"},
    {"grid", "#e4e8ed", "#2b323c"}, {"panel", "#f6f8fa", "#161b22"},
};

#define DECIMAL_STEPS {0.5, 1, 2, 5, 10, 20, 50, 100, 200}
const struct tick_unit TIME_AXIS[] = {
    {" µs", 1, {1, 2, 5, 10, 20, 50, 100, 200}}, {" ms", 1e3, DECIMAL_STEPS},
    {" s", 1e6, {0.5, 1, 2, 5, 10, 20, 30}}, {" min", 60e6, {1, 2, 5, 10, 15, 30}},
    {" h", 3600e6, {1, 2, 3, 6, 12, 24, 48, 120, 240}}, {0},
};
static const struct tick_unit SIZE_AXIS[] = {
    {" KiB", 1, DECIMAL_STEPS}, {" MiB", KIB, DECIMAL_STEPS}, {" GiB", MIB, DECIMAL_STEPS},
    {" TiB", GIB, DECIMAL_STEPS}, {0},
};
static const struct tick_unit CORES_AXIS[] = {{"", 1000, DECIMAL_STEPS}, {0}};
static const struct tick_unit PERCENT_AXIS[] = {{"%", 1, {50}}, {0}};
// clang-format on

const struct panel_look PANEL_LOOKS[] = {
    {"Memory", SIZE_AXIS, "size", .least_peak = 1, .ticks = 6, .height = 190},
    {"By process", SIZE_AXIS, "size", .least_peak = 1, .ticks = 4, .height = 110},
    {"Heap", SIZE_AXIS, "size", .least_peak = 1, .ticks = 4, .height = 90},
    {"CPU, cores", CORES_AXIS, "cores", .least_peak = 1000, .ticks = 3, .height = 60},
    {"GPU memory", SIZE_AXIS, "size", .least_peak = 1, .ticks = 3, .height = 60},
    {"GPU busy", PERCENT_AXIS, "percent", .least_peak = 100, .ticks = 3, .height = 60},
    {"Copied so far", SIZE_AXIS, "size", .least_peak = 1, .ticks = 4, .height = 80,
     .has_totals = true},
    {"Time so far", TIME_AXIS, "time", .least_peak = 1, .ticks = 4, .height = 80,
     .has_totals = true},
};

const struct series_look SERIES_LOOKS[] = {
    {"RSS", PANEL_MEMORY, BLUE, STROKE_FILLED},
    {"shared pages counted once", PANEL_MEMORY, GREEN, STROKE_THIN},
    {"anonymous", PANEL_MEMORY, TEAL, STROKE_THIN},
    {"file", PANEL_MEMORY, GREY, STROKE_THIN},
    {"shared", PANEL_MEMORY, PURPLE, STROKE_THIN},
    {"swapped", PANEL_MEMORY, RED, STROKE_THIN},
    {"pinned", PANEL_MEMORY, ORANGE, STROKE_DASHED},
    {"the largest", PANEL_PROCESSES, GREY, STROKE_THIN},
    {"heap in use", PANEL_HEAP, GREEN, STROKE_FILLED},
    {"heap held", PANEL_HEAP, ORANGE, STROKE_DASHED},
    {"CPU", PANEL_CPU, GREEN, STROKE_FILLED},
    {"GPU memory, whole devices", PANEL_GPU_MEMORY, PURPLE, STROKE_FILLED},
    {"GPU memory, this job", PANEL_GPU_MEMORY, TEAL, STROKE_DASHED},
    {"GPU busy", PANEL_GPU_BUSY, PURPLE, STROKE_FILLED},
    {"copied, pinned", PANEL_COPIES, BLUE, STROKE_FILLED},
    {"copied, pageable", PANEL_COPIES, PINK, STROKE_DASHED},
};

const enum colour LINE_COLOURS[] = {GREY, ORANGE, RED};

CHECK_ROWS(LINE_COLOURS, LINE_KINDS);
CHECK_ROWS(PALETTE, COLOURS);
CHECK_ROWS(PANEL_LOOKS, PANELS);
CHECK_ROWS(SERIES_LOOKS, SERIES_KINDS);

double tick_step(const struct tick_unit *axis, double least, const struct tick_unit **unit)
{
    double step = 1;
    for (; axis->suffix; axis++) {
        *unit = axis;
        for (const double *multiple = axis->steps; *multiple > 0; multiple++) {
            step = *multiple * axis->size;
            if (step >= least)
                return step;
        }
    }
    return step * (double)round64(least / step + 0.5);
}
