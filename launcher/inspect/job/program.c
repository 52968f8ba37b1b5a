/* Finds an executable and looks at its headers. */
#include "inspect/job/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "symbols/elf.h"

#define MAX_INTERPRETERS 5 /* as in the kernel */

static bool is_runnable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static void search(char path[PATH_MAX], const char *name)
{
    if (strchr(name, '/')) {
        snprintf(path, PATH_MAX, "%s", name);
        return;
    }
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : "/bin:/usr/bin", *end;; at = end + 1) {
        end = strchrnul(at, ':');
        snprintf(path, PATH_MAX, "%.*s%s%s", (int)(end - at), at, end > at ? "/" : "", name);
        if (is_runnable(path))
            return;
        if (!*end)
            break;
    }
    path[0] = '\0';
}

static bool is_privileged(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    bool gains = (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
                 (status.st_mode & S_ISGID && status.st_gid != getgid()) ||
                 (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
    struct statvfs mount;
    return gains && !(statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID);
}

/* Replaces `path` with the interpreter that the script names. */
static bool follow_interpreter(struct text script, char path[PATH_MAX])
{
    if (script.size < 3 || memcmp(script.data, "#!", 2) != 0)
        return false;
    char line[256] = "";
    memcpy(line, script.data + 2, min_size(script.size - 2, sizeof line - 1));
    const char *start = line + strspn(line, " \t");
    snprintf(path, PATH_MAX, "%.*s", (int)strcspn(start, " \t\n"), start);
    return true;
}

void program_inspect(struct program *program, const char *name)
{
    search(program->path, name);
    memcpy(program->image, program->path, strlen(program->path) + 1);
    struct elf elf;
    elf_open(&elf, program->image);
    for (int i = 0; i < MAX_INTERPRETERS && follow_interpreter(elf.image, program->image); i++) {
        elf_close(&elf);
        elf_open(&elf, program->image);
    }
    if (elf_has_magic(&elf) && !elf_is_native(&elf))
        program->kind = PROGRAM_FOREIGN;
    else if (is_privileged(program->image))
        program->kind = PROGRAM_PRIVILEGED;
    else
        program->kind = elf_is_static(&elf) ? PROGRAM_STATIC : PROGRAM_DYNAMIC;
    elf_close(&elf);
}
