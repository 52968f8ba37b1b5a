/* Reads a number and its unit out of a line. */
#ifndef ANALYSIS_METRICS_QUANTITY_H
#define ANALYSIS_METRICS_QUANTITY_H

#include "analysis/metrics/dimension.h"
#include "base/buffer.h"

#define UNIT_MAX 16

enum quantity_status { QUANTITY_NONE, QUANTITY_GOOD, QUANTITY_AMBIGUOUS, QUANTITY_NOT_FINITE };

struct quantity {
    double value;
    char unit[UNIT_MAX]; /* may be empty */
    enum dimension dimension;
    size_t end;    /* its position in the line */
    bool is_plain; /* one number, which would end at the same place with any other digits */
};

/* Any word that touches the number is its unit; after a space, only a known one. A time in parts,
 * such as 1m30s, comes in seconds. Of "mean +/- spread", the mean is the value. A number that could
 * be read in two ways is ambiguous. Unless it is good, only the unit and `end` are valid. */
enum quantity_status quantity_read(struct text line, size_t start, struct quantity *quantity);

/* Whether a word such as "nan" or "-Inf" starts there. */
bool quantity_is_not_finite(struct text line, size_t start);

/* Python and Google Benchmark print such words bare in JSON, which does not allow them. This
 * appends a copy in which they are the string "nan". */
void quote_not_finite(struct buffer *out, struct text json);

/* The value of a number that is known to start there. It may be infinite or NaN. */
double quantity_number_at(struct text line, size_t start);

/* For a text that is known to be one value and nothing else. Any comma or space before three
 * digits then groups them, h:mm:ss and m:ss are times, and any word is a unit. */
enum quantity_status quantity_read_whole(struct text text, struct quantity *quantity);

/* A unit that is too long is left out. */
void quantity_set_unit(struct quantity *quantity, struct text unit);

#endif
