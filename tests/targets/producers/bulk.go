// Prints a lot and exits at once.
package main

import (
	"os"
	"strings"
)

func main() {
	os.Stdout.WriteString(strings.Repeat("a line\n", 400000))
	os.Exit(3)
}
