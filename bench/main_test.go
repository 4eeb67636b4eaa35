// Package bench measures Hangar beside its baselines. Each pair is interleaved in one run, so that
// the machine's load falls on both alike.
package bench

import (
	"testing"

	. "github.com/hangar-project/hangar/test/system"
)

var suite *Suite

func TestMain(m *testing.M) {
	suite = NewSuite()
	defer suite.Close()
	m.Run()
}
