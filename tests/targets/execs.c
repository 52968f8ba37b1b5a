/* Starts its second argument, with one argument, in the way that its first names. */
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((weak)) __typeof__(posix_spawn) pidfd_spawn;

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    const char *how = argv[1];
    char **command = argv + 2;
    int status = 0;
    pid_t child;
    execl("/no/such/program", "x", NULL);
    if (!strcmp(how, "execl"))
        execl(command[0], command[0], command[1], NULL);
    else if (!strcmp(how, "execlp"))
        execlp(command[0], command[0], command[1], NULL);
    else if (!strcmp(how, "execle"))
        execle(command[0], command[0], command[1], NULL, environ);
    else if (!strcmp(how, "execv"))
        execv(command[0], command);
    else if (!strcmp(how, "execvpe"))
        execvpe(command[0], command, environ);
    else if (!strcmp(how, "fexecve"))
        fexecve(open(command[0], O_RDONLY), command, environ);
    else if (!strcmp(how, "execveat"))
        execveat(AT_FDCWD, command[0], command, environ, 0);
    else if (!strcmp(how, "SYS_execve"))
        syscall(SYS_execve, command[0], command, environ);
    else if (!strcmp(how, "SYS_execveat"))
        syscall(SYS_execveat, open(command[0], O_PATH), "", command, environ, AT_EMPTY_PATH);
    else if (!strcmp(how, "pidfd_spawn"))
        return !pidfd_spawn || pidfd_spawn(&child, command[0], NULL, NULL, command, environ) ||
               wait(&status) < 0 || status;
    else if (!posix_spawn(&child, command[0], NULL, NULL, command, environ) && wait(&status) > 0)
        return WEXITSTATUS(status);
    return 3;
}
