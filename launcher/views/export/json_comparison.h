/* The `comparison` member of --export-json. */
#ifndef VIEWS_EXPORT_JSON_COMPARISON_H
#define VIEWS_EXPORT_JSON_COMPARISON_H

#include "analysis/compare/compare.h"

void json_put_comparison(struct buffer *out, const struct comparison *comparison);

#endif
