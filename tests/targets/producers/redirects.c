/* Sends its stdout to a file, prints many lines, and gives the file up: it "closes" or "restores"
 * stdout after dup2, or "reopens" it and closes that. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int saved = dup(STDOUT_FILENO);
    if (argc < 2 || (strcmp(argv[1], "reopens") != 0 ? dup2(creat("o", 0644), STDOUT_FILENO) < 0
                                                     : !freopen("o", "w", stdout)))
        return 1;
    for (int i = 0; i < 50000; i++)
        printf("%d\n", i);
    return strcmp(argv[1], "restores") != 0 ? fclose(stdout) : dup2(saved, STDOUT_FILENO) < 0;
}
