/* Sends its stdout to a file, prints many lines, and gives the file up. After dup2, it "closes" or
 * "restores" stdout, or closes it and "reuses" the descriptor. Or it "reopens" stdout, or
 * "replaces" it by close and creat, and closes that. */
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool redirect(const char *how)
{
    if (!strcmp(how, "reopens"))
        return freopen("o", "w", stdout);
    if (!strcmp(how, "replaces"))
        return close(STDOUT_FILENO) == 0 && creat("o", 0644) == STDOUT_FILENO;
    return dup2(creat("o", 0644), STDOUT_FILENO) >= 0;
}

int main(int argc, char **argv)
{
    int saved = dup(STDOUT_FILENO);
    if (argc < 2 || !redirect(argv[1]))
        return 1;
    for (int i = 0; i < 50000; i++)
        printf("%d\n", i);
    if (!strcmp(argv[1], "restores"))
        return dup2(saved, STDOUT_FILENO) < 0;
    return fclose(stdout) != 0 ||
           (!strcmp(argv[1], "reuses") && creat("small", 0644) != STDOUT_FILENO);
}
