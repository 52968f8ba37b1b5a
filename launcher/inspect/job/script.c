/* A command line may hold secrets, so a word is taken from it only on one of two grounds:
 *
 * - It stands where a known interpreter takes its script.
 * - It ends like a source file, and there is such a file.
 *
 * Of that word, only the base name is kept. */
#include "inspect/job/script.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/utf8.h"

#define COMMAND_LINE_MAX (16 * KIB)
#define SCRIPT_NAME_MAX 64
#define FILES_TRIED_MAX 4
#define KERNEL_NAME_LENGTH 15 /* to which the kernel cuts a process's name */

static const struct interpreter {
    const char *name;  /* without a version */
    const char *flags; /* the options that may come before the script, and take no value */
} INTERPRETERS[] = {
    {"python", "bBdEImOPqsSuv"}, /* after -m, a module stands for the script */
    {"pypy", "BEImOsSu"},
    {"sh", "euvx"},
    {"bash", "euvx"},
    {"dash", "euvx"},
    {"zsh", "euvx"},
    {"perl", "Tw"},
    {"ruby", "w"},
    {"node", ""},
    {"lua", ""},
    {"php", ""},
    {"julia", ""},
};

static const char *const ENDINGS[] = {
    "c",  "cc",  "cpp", "cxx", "C",    "cu",  "hip", "f",     "f90", "F",   "F90", "rs",
    "go", "hs",  "ml",  "zig", "java", "jar", "kt",  "scala", "py",  "sh",  "pl",  "rb",
    "js", "mjs", "cjs", "ts",  "lua",  "php", "jl",  "R",     "awk", "tcl", "v",   "sv",
};

/* The words of a command line. Each is terminated, and a last one that was cut is left out. */
struct words {
    const char *first;
    const char *end;
};

static const char *next_word(const char *word)
{
    return word + strlen(word) + 1;
}

static const struct interpreter *interpreter_of(const char *program)
{
    const char *name = basename(program);
    struct text stem = {name, strcspn(name, "0123456789")};
    for (size_t i = 0; i < COUNT_OF(INTERPRETERS); i++)
        if (text_is(stem, INTERPRETERS[i].name) &&
            !name[stem.size + strspn(name + stem.size, "0123456789.")])
            return &INTERPRETERS[i];
    return NULL;
}

static const char *interpreted_script(struct words words)
{
    const struct interpreter *interpreter = interpreter_of(words.first);
    for (const char *word = next_word(words.first); interpreter && word < words.end;
         word = next_word(word)) {
        if (word[0] != '-' && word[0] != '+')
            return word;
        /* After any other option, the next word may be code or a value. */
        if (!word[1] || word[1 + strspn(word + 1, interpreter->flags)])
            break;
        if (strchr(word, 'm') && word[strlen(word) - 1] != 'm')
            break;
    }
    return NULL;
}

static bool ends_like_source(const char *word)
{
    const char *dot = strrchr(word, '.');
    for (size_t i = 0; dot && i < COUNT_OF(ENDINGS); i++)
        if (!strcmp(dot + 1, ENDINGS[i]))
            return true;
    return false;
}

static bool is_file(pid_t pid, const char *word)
{
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/%s/%s", pid, word[0] == '/' ? "root" : "cwd", word);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static const char *source_file(pid_t pid, struct words words)
{
    int tries = FILES_TRIED_MAX;
    for (const char *before = words.first, *word; tries && (word = next_word(before)) < words.end;
         before = word) {
        if (word[0] == '-' || !strcmp(before, "-o") || !ends_like_source(word))
            continue;
        if (is_file(pid, word))
            return word;
        tries--;
    }
    return NULL;
}

static struct words read_words(pid_t pid, char *text, size_t capacity)
{
    int fd = file_open(O_RDONLY, "/proc/%d/cmdline", pid);
    ssize_t size = fd < 0 ? 0 : read(fd, text, capacity);
    fd_close(&fd);
    const char *last = size > 0 ? memrchr(text, '\0', (size_t)size) : NULL;
    return (struct words){text, last ? last + 1 : text};
}

bool script_label(pid_t pid, const char *name, struct buffer *out)
{
    char text[COMMAND_LINE_MAX];
    struct words words = read_words(pid, text, sizeof text);
    if (words.first == words.end)
        return false;
    const char *word = interpreted_script(words);
    if (!word)
        word = source_file(pid, words);
    const char *script = word ? basename(word) : "";
    if (!script[0] || !strcmp(script, name))
        return false;
    /* A script that was started by its #! line is already named after itself. */
    if (strncmp(script, name, KERNEL_NAME_LENGTH) != 0)
        buffer_printf(out, "%s ", name);
    buffer_put(out, utf8_cut(text_of(script), SCRIPT_NAME_MAX));
    return true;
}
