// Package vm tests the installed binary on a machine that really boots.
package vm

import (
	"testing"

	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

var suite *Suite

func TestMain(m *testing.M) {
	lab.Enter()
	suite = NewSuite()
	defer suite.Close()
	m.Run()
}
