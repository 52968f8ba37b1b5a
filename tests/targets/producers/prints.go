// Prints two lines and dies of SIGKILL.
package main

import (
	"fmt"
	"syscall"
)

func main() {
	fmt.Println("line", 1)
	fmt.Println("line", 2)
	syscall.Kill(syscall.Getpid(), syscall.SIGKILL)
}
