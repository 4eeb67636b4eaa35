package framework

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

const seedVariable = "HANGAR_TEST_SEED"

var seed = sync.OnceValues(func() (uint64, error) {
	text := cmp.Or(os.Getenv(seedVariable), "1")
	if text == "random" {
		return 1 + uint64(rand.Uint32()), nil
	}
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil || number == 0 {
		return 0, fmt.Errorf("%s is %q\n  give a number from 1, or random", seedVariable, text)
	}
	return number, nil
})

// Seed returns the seed of a test's random choices, and prints it. HANGAR_TEST_SEED gives one other than 1.
func Seed(t testing.TB) uint64 {
	t.Helper()
	number := Must(seed())(t)
	t.Logf("%s=%d", seedVariable, number)
	return number
}

// configureRapid runs once, since tests that run in parallel read rapid's flags.
var configureRapid sync.Once

// Property checks a property from Seed, unless -rapid.seed repeats one failure.
func Property(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	number := Seed(t)
	configureRapid.Do(func() {
		if flag.Lookup("rapid.seed").Value.String() == "0" {
			Check(t, flag.Set("rapid.seed", strconv.FormatUint(number, 10)))
		}
		Check(t, flag.Set("rapid.nofailfile", "true"))
	})
	rapid.Check(t, property)
}
