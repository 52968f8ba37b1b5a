/* Names for the functions that glibc chooses at load time, such as its memcpy for this CPU. Only
 * its debug files have symbols for those. */
#ifndef SYMBOLS_CHOSEN_H
#define SYMBOLS_CHOSEN_H

#include "symbols/modules.h"

/* The exported name that leads to the function at `start`, or a text left out. */
struct text chosen_symbol(const struct module *module, uint64_t start);

#endif
