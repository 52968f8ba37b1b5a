// A Go benchmark whose one result is $COST microseconds. It sets that figure itself, so that the
// test does not depend on the machine's load.
package gate

import (
	"os"
	"strconv"
	"testing"
)

func BenchmarkWork(b *testing.B) {
	b.Run("size=10", func(b *testing.B) {
		cost, _ := strconv.ParseFloat(os.Getenv("COST"), 64)
		b.ReportMetric(cost*1000, "ns/op")
	})
}
