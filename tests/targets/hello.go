// A static program with no libc. It prints whether it is being traced.
package main

import "os"

func main() {
	status, _ := os.ReadFile("/proc/self/status")
	os.Stdout.Write(status)
}
