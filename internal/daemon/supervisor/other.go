//go:build !linux

package supervisor

import (
	"errors"
	"os"
	"syscall"

	"github.com/hangar-project/hangar/internal/daemon/home"
)

// Other systems only read the supervisor's records.

var errNeedsLinux = errors.New("Hangar runs processes only on Linux")

// CanConfine is false without Landlock.
func CanConfine() bool { return false }

func findSurvivors(home.Home) (map[string][]survivor, error) { return nil, errNeedsLinux }

func startConfined(Command, func() error) error { return errNeedsLinux }

func spawn(string, Command, string, []string, *os.File) (*process, error) { return nil, errNeedsLinux }

func adopt(int, func() bool) (*process, error) { return nil, errNeedsLinux }

func (*process) terminate() {}

func (*process) signal(syscall.Signal) {}
