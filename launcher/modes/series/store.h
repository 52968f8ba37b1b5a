/* The folder that a series fills: run-N.jsonl and run-N.log, in a folder for each of its sides. */
#ifndef MODES_SERIES_STORE_H
#define MODES_SERIES_STORE_H

#include "modes/folders.h"

struct store {
    char *path;
    int lock; /* a descriptor of the folder */
    bool made;
    bool moves_later; /* it is a default folder, still in a temporary one */
    int64_t move_due; /* the clock */
    size_t sides;
};

/* `pattern` is -o, or NULL for a new folder named after the command. Complains and returns false if
 * the folder cannot be had. Close the store either way. */
bool store_open(struct store *store, const char *pattern, const char *command, size_t sides);

/* The path of a run's file. Free it. */
char *store_file(const struct store *store, size_t side, int run, const char *extension);

/* Where that file will be in the end. Free it. */
char *store_final_file(const struct store *store, size_t side, int run, const char *extension);

/* Moves a default folder to the current one, if it is still to move. Call it between steps. */
void store_move_here(struct store *store);

/* Does that if it is due, or if a step has deleted the folder, as it may do again. */
void store_tend(struct store *store);

/* Those that have runs. */
size_t store_count_sides(const struct store *store);

/* Removes the folders that it made, if they are empty. */
void store_close(struct store *store);

#endif
