/* Tables, and the documents that hold them. Each is built once and can then be written as text
 * (text/layout.c), as Markdown (export/markdown.c) or as HTML (chart/html.c).
 *
 * To add a table to a run's summary, see SECTIONS in text/summary.c. */
#ifndef VIEWS_TABLE_H
#define VIEWS_TABLE_H

#include "base/units.h"
#include "views/text/style.h"

/* A column other than the first that has no heading is a suffix to the one before it, such as
 * "± 2 ms" or a unit. A suffix that starts with a space or a comma is a remark on the whole row. */
struct column {
    char heading[48];
    int width;    /* in text, with the gap before it; 0 fits the cells */
    bool is_text; /* aligned to the left */
};

struct cell {
    char *text;   /* safe to show, but not escaped for any markup */
    double share; /* the page draws it as a bar, unless it is negative */
};

struct table_row {
    struct buffer cells; /* struct cell; those missing at the end are empty */
    bool is_nested;      /* it belongs to the row above */
    bool is_note;        /* its only cell is a sentence, which spans the columns */
    bool is_frame;       /* its name ends in a file and line, so text does not shorten it to fit */
    struct buffer stack; /* a frame on each line, which the page shows on a click */
    const char *run;     /* whose row it is, in a table of several runs */
};

struct table {
    const char *title;     /* on the page */
    size_t position;       /* in the document's text */
    bool is_full;          /* it is for the page, which has room for more than a summary has */
    size_t room;           /* how many more rows table_add_row accepts */
    size_t left_out;       /* how many rows had no room */
    const char *rest;      /* the word for those: "more", unless it is changed */
    const char *run;       /* for the rows that are added next */
    struct buffer caption; /* a remark on the whole table, safe to show */
    struct buffer columns; /* struct column */
    struct buffer rows;    /* struct table_row */
    size_t stack_bytes;
};

/* Set `style` in a zeroed struct. All of its text is safe to show. */
struct document {
    struct style style;
    struct buffer headline;
    struct buffer text; /* whole lines: figures aligned under labels, then sentences */
    size_t sentences_from;
    struct map tables; /* struct table, by its id on the page */
};

/* The table with this id. A new one follows the text so far. One without rows is not written. */
struct table *document_table(struct document *document, const char *id, const char *title);

/* Writes the document as text, and frees it. */
void document_write(struct buffer *out, struct document *document);
void document_free(struct document *document);

/* Building a table. These functions make the text that they are given safe to show. */

#define COLUMN(heading, width) \
    {                          \
        heading, width, false  \
    }
#define TEXT_COLUMN(heading, width) \
    {                               \
        heading, width, true        \
    }
#define SUFFIX_COLUMN COLUMN("", 0)
#define NAME_COLUMN(heading) \
    TEXT_COLUMN(heading, ROW_NAME_WIDTH) /* the first, in a run's summary */

/* Replaces any earlier columns. */
void table_set_columns(struct table *table, const struct column *columns, size_t count);

/* Starts a row with its first cell. If there is no room, counts it as left out and returns NULL. */
struct table_row *table_add_row(struct table *table, struct text name);

/* Likewise, for a row that is named by one frame of a stack. */
struct table_row *table_add_frame(struct table *table, const struct sites *sites,
                                  const struct stack_frame *frame, int64_t stack);

/* A sentence that needs no room. A nested one is about the row above. */
void table_add_note(struct table *table, bool is_nested, const char *format, ...) PRINTF_LIKE(3);

/* Each adds the next cell of the last row. ABSENT shows as "-". */
void cell_printf(struct table *table, const char *format, ...) PRINTF_LIKE(2);
void cell_text(struct table *table, struct text text);
void cell_empty(struct table *table);
void cell_count(struct table *table, int64_t count);
void cell_duration(struct table *table, int64_t ns);
void cell_bytes(struct table *table, int64_t bytes);
void cell_share(struct table *table, int64_t part, int64_t whole);

/* Reading a table, for the writers. */

static inline size_t table_columns(const struct table *table)
{
    return BUFFER_COUNT(&table->columns, struct column);
}

static inline const struct column *table_column(const struct table *table, size_t column)
{
    return &BUFFER_ITEMS(&table->columns, struct column)[column];
}

static inline bool column_is_suffix(const struct table *table, size_t column)
{
    return column > 0 && !table_column(table, column)->heading[0];
}

/* A column is left out if all its cells are empty. */
bool column_is_shown(const struct table *table, size_t column);
struct cell row_cell(const struct table_row *row, size_t column);

/* "and 3 more, in --export-json", or nothing if no row was left out. */
void table_put_left_out(struct buffer *out, const struct table *table);

#endif
