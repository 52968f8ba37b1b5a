/* The summary's table of the functions of --time. */
#ifndef VIEWS_TEXT_FUNCTIONS_H
#define VIEWS_TEXT_FUNCTIONS_H

#include "views/text/style.h"

void functions_write(struct buffer *out, const struct analysis *run, const struct style *style);

#endif
