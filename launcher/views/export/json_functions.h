/* The `functions` member of a run in --export-json. */
#ifndef VIEWS_EXPORT_JSON_FUNCTIONS_H
#define VIEWS_EXPORT_JSON_FUNCTIONS_H

#include "analysis/analysis.h"

void json_functions_put(struct buffer *out, const struct analysis *run);

#endif
