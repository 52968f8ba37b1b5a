/* Uses benchline.h, as C or as C++. */
#include <benchline.h>
#include <stdio.h>

int main(void)
{
    benchline_begin("outer");
    puts("inside");
    benchline_begin("inner");
    benchline_mark("point");
    benchline_end();
    benchline_end();
    benchline_end();
    return 0;
}
