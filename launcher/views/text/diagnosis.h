/* The answer of --why, as text and as JSON. */
#ifndef VIEWS_TEXT_DIAGNOSIS_H
#define VIEWS_TEXT_DIAGNOSIS_H

#include "inspect/diagnose/diagnosis.h"
#include "views/text/threads.h"

void diagnosis_write(struct buffer *result, const struct diagnosis *diagnosis,
                     const struct threads *threads, const struct sites *sites,
                     const struct style *style);
void diagnosis_write_json(struct buffer *out, const struct diagnosis *diagnosis,
                          const struct threads *threads, const struct sites *sites);

#endif
