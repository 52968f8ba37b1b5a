/* Makes the folder, and keeps a second series out of it. */
#include "modes/series/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/move.h"
#include "modes/naming.h"

static void put_side(struct buffer *path, const struct store *store, size_t side)
{
    buffer_puts(path, store->path);
    if (store->sides > 1)
        buffer_printf(path, "/%s", folder_of_side(side, store->sides).s);
}

/* With its parents. Sets `made` if the folder itself is new. */
static bool make_folders(char *path, bool *made)
{
    folder_make_parents(path);
    *made = mkdir(path, 0777) == 0;
    if (*made || (errno == EEXIST && is_folder(path) && access(path, W_OK) == 0))
        return true;
    complain("cannot write the runs to %s: %s", path,
             errno == EEXIST ? "it is a file, and a series needs a folder" : strerror(errno));
    return false;
}

static bool make_named(struct store *store, const char *pattern)
{
    store->path = naming_expand(pattern);
    if (!store->path)
        return false;
    for (size_t size = strlen(store->path); size > 1 && store->path[size - 1] == '/';)
        store->path[--size] = '\0';
    return make_folders(store->path, &store->made);
}

static bool make_sides(const struct store *store)
{
    bool good = true;
    for (size_t side = 0; side < store->sides && good; side++) {
        struct buffer path = {0};
        bool made;
        put_side(&path, store, side);
        good = make_folders(buffer_string(&path), &made);
        buffer_free(&path);
    }
    return good;
}

static bool claim(struct store *store)
{
    store->lock = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Other failures mean a file system without locks. */
    if (flock(store->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        complain("another benchline is writing its runs to %s", store->path);
    else if (store_count_sides(store))
        complain("%s already has runs; remove them, or name another folder", store->path);
    else
        return true;
    store->made = false;
    return false;
}

bool store_open(struct store *store, const char *pattern, const char *command, size_t sides)
{
    *store = (struct store){.lock = -1, .move_due = clock_now() + MOVE_HERE_AFTER};
    if (!pattern)
        store->made = (store->path = naming_make_folder(command, &store->moves_later));
    if (!(pattern ? make_named(store, pattern) : store->made) || !claim(store))
        return false;
    store->sides = sides;
    return make_sides(store);
}

char *store_file(const struct store *store, size_t side, int run, const char *extension)
{
    struct buffer path = {0};
    put_side(&path, store, side);
    buffer_printf(&path, "/run-%d.%s", run, extension);
    return buffer_string(&path);
}

char *store_final_file(const struct store *store, size_t side, int run, const char *extension)
{
    struct store moved = *store;
    moved.path = store->moves_later ? basename(store->path) : store->path;
    return store_file(&moved, side, run, extension);
}

void store_move_here(struct store *store)
{
    if (!store->moves_later)
        return;
    store->moves_later = false;
    char *name = move_here(store->path, -1);
    if (!name) {
        complain("cannot move %s to the current folder: %s", store->path, strerror(errno));
        return;
    }
    free(store->path);
    store->path = name;
}

void store_tend(struct store *store)
{
    struct stat named;
    struct stat opened;
    bool deleted = store->moves_later && fstat(store->lock, &opened) == 0 &&
                   (stat(store->path, &named) != 0 || !same_file(&named, &opened));
    if (deleted)
        make_sides(store);
    if (deleted || clock_now() >= store->move_due)
        store_move_here(store);
}

size_t store_count_sides(const struct store *store)
{
    struct paths paths = {0};
    folder_list(&paths, store->path);
    size_t count = paths_groups(&paths);
    paths_free(&paths);
    return count;
}

void store_close(struct store *store)
{
    for (size_t side = 0; side < store->sides && store->sides > 1; side++) {
        struct buffer path = {0};
        put_side(&path, store, side);
        rmdir(buffer_string(&path));
        buffer_free(&path);
    }
    if (store->made)
        rmdir(store->path);
    fd_close(&store->lock);
    free(store->path);
}
