/* Treats its stdout as a file. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static char block[1 << 20];

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    puts("header");
    fflush(stdout);
    if (!strcmp(mode, "fcntl"))
        fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
    else if (!strcmp(mode, "ioctl"))
        ioctl(STDOUT_FILENO, FIONBIO, &(int){1});
    else if (!strcmp(mode, "sync"))
        return fsync(STDOUT_FILENO) || fdatasync(STDOUT_FILENO);
    else if (!strcmp(mode, "lseek"))
        lseek(STDOUT_FILENO, 0, SEEK_SET);
    else if (!strcmp(mode, "fseek"))
        fseek(stdout, -1, SEEK_CUR);
    else if (!strcmp(mode, "rewind"))
        rewind(stdout);
    else if (!strcmp(mode, "pwrite") && pwrite(STDOUT_FILENO, "H", 1, 0) == 1)
        return 0;
    memset(block, 'x', sizeof block);
    for (int i = 0; i < 4; i++)
        if (write(STDOUT_FILENO, block, sizeof block) != sizeof block)
            return 1;
    return 0;
}
