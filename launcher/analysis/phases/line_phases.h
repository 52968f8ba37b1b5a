/* Phases that output lines start (--phase) and end (--phase-end). */
#ifndef ANALYSIS_PHASES_LINE_PHASES_H
#define ANALYSIS_PHASES_LINE_PHASES_H

#include "analysis/spans.h"
#include "timeline/patterns.h"

enum line_origin { FROM_STDOUT, FROM_STDERR, FROM_LOG, LINE_ORIGINS };

/* Set the first four members in a zeroed struct, and free `carried`. */
struct line_phases {
    struct phases *phases;
    struct spans *spans;
    struct patterns *starts;
    struct patterns *ends;

    bool unfinished[LINE_ORIGINS];           /* the latest line was only a piece */
    const struct phase *ended[LINE_ORIGINS]; /* by an earlier piece of that line */
    bool started_by_result; /* --phase matched a line that a harness prints after a benchmark */
    char *carried;          /* the name of the phase that is open before a window, or NULL */
    enum { WINDOW_AHEAD, WINDOW_OPENED, WINDOW_DONE } window;
};

/* Once the run's expressions are known. */
void line_phases_start(struct line_phases *self);

/* Returns the phase that the line started or ended, or NULL. */
const struct phase *line_phases_accept(struct line_phases *self, const struct line_event *line,
                                       int64_t t_ns, bool is_harness_result);

/* For a line outside the window of --from and --to, and for that window's start. */
void line_phases_carry(struct line_phases *self, const struct line_event *line, int64_t t_ns);
void line_phases_open_window(struct line_phases *self);

#endif
