/* What the two files of --export-json share. */
#ifndef VIEWS_EXPORT_JSON_H
#define VIEWS_EXPORT_JSON_H

#include "base/json_write.h"
#include "views/export/export.h"

/* The members that say which function it is. */
void json_put_function(struct buffer *out, const struct function_weight *function);

/* The members "comparison" and "comparisons", from the first of a list. Nothing for NULL. */
void json_put_comparisons(struct buffer *out, const struct comparison *comparison);

#endif
