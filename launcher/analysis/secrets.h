/* Masks what is evidently a secret in a command line. */
#ifndef ANALYSIS_SECRETS_H
#define ANALYSIS_SECRETS_H

#include "base/buffer.h"

/* Appends the argument with *** for each secret. `previous` is the argument before it, or "". */
void secrets_mask(struct buffer *out, const char *previous, const char *argument);

#endif
