/* The time left comes from the mean turn of each side so far. */
#include "modes/series/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"

#define REDRAW_AFTER (100 * MILLISECOND)
#define CLEAR_LINE "\r\x1b[K"

void progress_init(struct progress *progress, bool quiet, size_t sides, int64_t turns)
{
    const char *terminal = getenv("TERM");
    bool dumb = terminal && !strcmp(terminal, "dumb");
    *progress = (struct progress){.wanted = !quiet && !dumb && isatty(STDERR_FILENO),
                                  .turn_began = clock_now(),
                                  .sides = allocate(sides * sizeof *progress->sides),
                                  .side_count = sides};
    for (size_t side = 0; side < sides; side++)
        progress->sides[side].turns_left = turns;
}

/* ABSENT until a turn has ended. A side that has had none is taken to be like the first. */
static int64_t time_left(const struct progress *progress, int64_t now)
{
    if (!progress->sides[0].turns_done)
        return ABSENT;
    double left = 0;
    for (size_t side = 0; side < progress->side_count; side++) {
        size_t known = progress->sides[side].turns_done ? side : 0;
        left += ratio(progress->sides[known].spent_ns, progress->sides[known].turns_done) *
                (double)progress->sides[side].turns_left;
    }
    return round64(left) - (now - progress->turn_began);
}

static bool in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

void progress_show(struct progress *progress, const char *turn_name)
{
    int64_t now = clock_now();
    if (!progress->wanted || now < progress->due || in_background())
        return;
    progress->due = now + REDRAW_AFTER;
    progress->shown = true;
    int64_t left = time_left(progress, now);
    if (left > 0)
        dprintf(STDERR_FILENO, CLEAR_LINE "benchline: %s, about %s left", turn_name,
                label_duration(left).s);
    else
        dprintf(STDERR_FILENO, CLEAR_LINE "benchline: %s", turn_name);
}

void progress_end_turn(struct progress *progress, size_t side)
{
    int64_t now = clock_now();
    progress->sides[side].turns_left--;
    progress->sides[side].turns_done++;
    progress->sides[side].spent_ns += now - progress->turn_began;
    progress->turn_began = now;
}

void progress_clear(struct progress *progress)
{
    if (progress->shown)
        dprintf(STDERR_FILENO, CLEAR_LINE);
    progress->shown = false;
}

void progress_end(struct progress *progress)
{
    progress_clear(progress);
    free(progress->sides);
}
