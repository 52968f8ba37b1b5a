/* For how long programs that were not covered ran. A short helper, such as the ldconfig that many
 * Python packages start, is not worth a warning. A zeroed struct is ready. */
#ifndef ANALYSIS_HELPERS_H
#define ANALYSIS_HELPERS_H

#include "base/map.h"
#include "timeline/event.h"

struct helpers {
    struct map running; /* when each began, by pid */
    int64_t total_ns;
    int64_t longest_ns;
    bool are_slight; /* there were some, and all were short */
};

void helpers_change(struct helpers *helpers, const struct process_event *process, int64_t t_ns);
void helpers_finish(struct helpers *helpers, int64_t wall_ns);

#endif
