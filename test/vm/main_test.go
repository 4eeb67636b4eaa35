// Package vm tests the installed binary on a machine that really boots.
package vm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

var suite *Suite

func TestMain(m *testing.M) { lab.Main(m, &suite) }

// await runs kubectl until it succeeds with some words in its output.
func await(t *testing.T, guest Kubectl, words string, args ...string) {
	t.Helper()
	lab.Slowly(t, func() error {
		if r := guest.Run(t, "", args...); r.Code != 0 || !strings.Contains(r.Stdout, words) {
			return fmt.Errorf("want %q of kubectl %s: %s%s", words, args, r.Stdout, r.Stderr)
		}
		return nil
	})
}

func logCluster(t *testing.T, guest Kubectl) {
	t.Log(guest.Run(t, "", "get", "nodes,pods", "-A").Stdout, guest.Run(t, "", "events", "-A", "--types=Warning").Stdout)
}

func reboot(t *testing.T, vm *lab.VM) {
	t.Helper()
	vm.Run(t, "root", "touch /run/before; systemctl --no-block reboot", "")
	vm.Await(t, "root", "test ! -e /run/before", "")
}
