/* Loads plugin.c's library, and runs it. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words)
{
    long (*run)(long) = (long (*)(long))dlsym(dlopen(words[count - 1], RTLD_NOW), "plugin_run");
    printf("%ld\n", run(10));
    return 0;
}
