// Like plain.c, through cout. With UNSYNCED, after sync_with_stdio(false).
#include <csignal>
#include <cstdlib>
#include <iostream>

int main(int argc, char **argv)
{
#ifdef UNSYNCED
    std::ios::sync_with_stdio(false);
    std::ios::sync_with_stdio(false);
#endif
    long count = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 2;
    for (long i = 1; i <= count; i++)
        std::cout << "line" << ' ' << i << '\n';
    return argc > 1 ? 0 : std::raise(SIGKILL);
}
