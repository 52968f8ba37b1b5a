/* An output-only pty. It is nobody's controlling terminal: keys, signals and job control stay with
 * the real one. */
#include "process/pty.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/fd.h"

bool pty_copy_size(int terminal, int master)
{
    struct winsize wanted;
    struct winsize current;
    return ioctl(terminal, TIOCGWINSZ, &wanted) == 0 && ioctl(master, TIOCGWINSZ, &current) == 0 &&
           memcmp(&wanted, &current, sizeof wanted) != 0 && ioctl(master, TIOCSWINSZ, &wanted) == 0;
}

bool pty_open(struct wire_stream *shared, int terminal, int *master, int *slave)
{
    *master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    *slave = -1;
    if (*master >= 0 && unlockpt(*master) == 0 &&
        ptsname_r(*master, shared->pty, sizeof shared->pty) == 0)
        *slave = open(shared->pty, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes;
    if (*slave < 0 || tcgetattr(terminal >= 0 ? terminal : *slave, &modes) != 0) {
        fd_close(master);
        fd_close(slave);
        return false;
    }
    modes.c_oflag &= ~(tcflag_t)OPOST; /* or each LF would become CRLF */
    tcsetattr(*slave, TCSANOW, &modes);

    if (terminal < 0) { /* a new pty is 0 by 0, which some programs divide by */
        ioctl(*master, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = 80});
        return true;
    }
    pty_copy_size(terminal, *master);
    if (ttyname_r(terminal, shared->terminal, sizeof shared->terminal) != 0)
        memcpy(shared->terminal, "/dev/tty", sizeof "/dev/tty");
    return true;
}
