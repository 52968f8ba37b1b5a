/* Terminal control on the launcher's pty. */
#ifndef PRELOAD_PROCESS_TERMINAL_H
#define PRELOAD_PROCESS_TERMINAL_H

/* Gives the real terminal to a program whose stdin is the launcher's pty, as after `<&2`. */
void terminal_start(void);

#endif
