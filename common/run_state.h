/* Reading /proc about another process with no heap and no stdio, as the shim must. These functions
 * may change errno. */
#ifndef COMMON_RUN_STATE_H
#define COMMON_RUN_STATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct run_state {
    char letter;      /* as in ps; 0 if the process cannot be seen */
    bool forked_only; /* it has not called exec since it was forked */
};

struct run_state run_state_of(int32_t pid);

/* Reads the start of the list of the children that the process's main thread has started. */
bool run_state_children(int32_t pid, char *list, size_t capacity);

/* Reads a decimal number, and moves past the character that ends it. */
static inline uint64_t take_number(const char **text)
{
    uint64_t number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (uint64_t)(**text - '0');
    *text += **text != '\0';
    return number;
}

#endif
