/* The executable, libraries and script that a process has loaded, searched for a text. */
#ifndef INSPECT_DIAGNOSE_LOADED_H
#define INSPECT_DIAGNOSE_LOADED_H

#include <sys/types.h>

#include "base/map.h"

enum on_disk { DISK_SAME, DISK_REBUILT, DISK_DELETED };

struct loaded_file {
    bool only_in_memory; /* its file cannot be read any more */
    bool is_script;      /* so only its present text can be read */
    bool searched;
    bool contains;
    enum on_disk on_disk;
    bool new_file_contains;
};

/* Fills `files` with a struct loaded_file for each path, and for the command line of an interpreter
 * whose code stands there. False if the process is hidden. */
bool loaded_search(struct map *files, pid_t pid, struct text wanted);

#endif
