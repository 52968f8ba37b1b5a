/* Sends its stdout to a file and prints many lines: it "reopens" stdout, or uses dup2 and "closes"
 * it. Or it prints two lines and is killed, after it "restores" its stdout, or after it "vforks" a
 * child that redirects its own. */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool redirect(const char *how)
{
    if (!strcmp(how, "reopens"))
        return freopen("o", "w", stdout);
    return dup2(creat("o", 0644), STDOUT_FILENO) >= 0;
}

static void start_child(void)
{
    int file = creat("o", 0644);
    if (vfork() == 0) {            // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        dup2(file, STDOUT_FILENO); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(0);
    }
    wait(NULL);
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    int saved = dup(STDOUT_FILENO);
    if (!strcmp(how, "vforks")) {
        start_child();
    } else {
        if (!redirect(how))
            return 1;
        for (int i = 0; i < 50000; i++)
            printf("%d\n", i);
        if (strcmp(how, "restores") != 0)
            return fclose(stdout) != 0;
        fflush(stdout);
        dup2(saved, STDOUT_FILENO);
    }
    for (const char *c = "line 1\nline 2\n"; *c; c++)
        putchar(*c);
    raise(SIGKILL);
}
