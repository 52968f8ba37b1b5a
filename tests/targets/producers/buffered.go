// Prints two lines through a buffer and dies of SIGKILL.
package main

import (
	"bufio"
	"fmt"
	"os"
	"syscall"
)

func main() {
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	fmt.Fprintln(out, "line", 1)
	fmt.Fprintln(out, "line", 2)
	syscall.Kill(syscall.Getpid(), syscall.SIGKILL)
}
