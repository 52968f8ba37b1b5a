/* Which symbols a name given to --time stands for. */
#ifndef SOURCES_TIMING_MATCH_H
#define SOURCES_TIMING_MATCH_H

#include "symbols/elf.h"

#define MATCH_WORD_MAX 64
#define NEAR_NAMES 3

struct wanted {
    struct text name;
    char word[MATCH_WORD_MAX]; /* what any symbol that matches must hold, in some case */
};

struct wanted match_prepare(struct text name);

/* The symbol's text must be followed by a terminator. */
bool match_symbol(const struct wanted *wanted, struct text symbol);

/* What a symbol is to the function whose name it bears. */
enum piece {
    PIECE_WHOLE,  /* the function, or a clone */
    PIECE_PART,   /* all but its start, which callers may have inlined */
    PIECE_COLD,   /* its rare branches */
    PIECE_HELPER, /* a thunk, the body of a parallel loop, or the like */
};

enum piece match_piece(struct text symbol);

/* The best suggestions so far, best first. Starts zeroed. */
struct near_names {
    char *names[NEAR_NAMES];
    size_t distances[NEAR_NAMES];
};

void match_near(struct near_names *near, const struct wanted *wanted, const struct elf *elf);
void match_near_free(struct near_names *near);

#endif
