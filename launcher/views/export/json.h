/* --export-json. Its names are promised to users: add, but never rename or remove. */
#ifndef VIEWS_EXPORT_JSON_H
#define VIEWS_EXPORT_JSON_H

#include "analysis/compare.h"

/* The whole document. With a comparison, `runs` are those before and then those after. */
void json_write_runs(struct buffer *out, struct runs runs, const struct comparison *comparison);

#endif
