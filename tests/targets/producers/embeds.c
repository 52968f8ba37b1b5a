/* Runs Python code as a frozen program does: loads the library given, and starts an interpreter
 * that has no site module for each further argument. Reports on stderr whether its own stdout
 * seemed to be a terminal. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    void *python = argc > 2 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!python)
        return 1;
    int before = isatty(STDOUT_FILENO);
    *(int *)dlsym(python, "Py_NoSiteFlag") = 1;
    for (int i = 2; i < argc; i++) {
        ((void (*)(void))dlsym(python, "Py_Initialize"))();
        ((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(argv[i]);
        ((void (*)(void))dlsym(python, "Py_Finalize"))();
    }
    fprintf(stderr, "terminal: %d before, %d after\n", before, isatty(STDOUT_FILENO));
    return 0;
}
