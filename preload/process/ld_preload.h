/* Takes the shim out of a new program's LD_PRELOAD when its file is out of reach, as after a change
 * of user or of root. The loader would complain on the program's stderr. */
#ifndef PRELOAD_PROCESS_LD_PRELOAD_H
#define PRELOAD_PROCESS_LD_PRELOAD_H

#include <stddef.h>

/* The number of pointers that a mended copy of the environment needs, or 0 if none is needed. */
size_t ld_preload_room(char *const *environment);

/* Builds that copy in `room`, or with a `size` of 0 returns the environment as it is. */
char *const *ld_preload_without_shim(char *const *environment, char **room, size_t size);

/* Declares `name`, the environment to use. The copy is on the stack, as this may be a vfork child.
 */
#define LOADABLE_ENVIRONMENT(name, environment)      \
    size_t room_size = ld_preload_room(environment); \
    char *room[room_size + 1];                       \
    char *const *name = ld_preload_without_shim(environment, room, room_size)

#endif
