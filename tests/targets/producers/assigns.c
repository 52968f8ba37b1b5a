/* Assigns another stream to stdout, as glibc allows, and prints to both in turn. */
#include <stdio.h>

int main(void)
{
    FILE *first = stdout;
    printf("first ");
    stdout = fopen("second", "w");
    if (!stdout || setvbuf(stdout, NULL, _IOFBF, BUFSIZ) != 0)
        return 1;
    printf("second ");
    fputs("stream\n", first);
    puts("stream");
    return 0;
}
