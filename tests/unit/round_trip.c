/* Any event reads back as it was written. */
#include "tests/unit/events.h"

static void reads_back(void)
{
    struct maker maker = {0};
    struct event event;
    random_event(&maker, &event, random_amount());
    check_round_trip(&event);
}

int main(void)
{
    for_seeds(10000, reads_back);
    return 0;
}
