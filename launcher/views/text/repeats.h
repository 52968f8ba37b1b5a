/* The summary of one command's repeats, and the choice among the summaries. */
#ifndef VIEWS_TEXT_REPEATS_H
#define VIEWS_TEXT_REPEATS_H

#include "views/text/sheet.h"

/* For runs of which runs_are_alike holds. Free the result. */
struct sheet repeats_sheet(struct runs runs, const struct style *style);

/* The summary of one run; medians, if `repeats` is set and they are alike; or else a row for each.
 */
void runs_write(struct buffer *out, struct runs runs, bool repeats, const struct style *style);

/* A line that names the folder, unless that is NULL. */
void repeats_put_folder(struct buffer *out, const char *folder);

#endif
