package statefile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// TempPattern names a temporary file or directory after this process, for os.CreateTemp or os.MkdirTemp.
func TempPattern(prefix string) string { return fmt.Sprintf("%s%d-", prefix, os.Getpid()) }

// SweepTemps removes from a directory what was named by TempPattern in processes that have ended.
func SweepTemps(dir, prefix string) (err error) {
	if runtime.GOOS != "linux" {
		return nil // without /proc each would seem to be abandoned
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		rest, isTemp := strings.CutPrefix(e.Name(), prefix)
		pid, _, _ := strings.Cut(rest, "-")
		if _, gone := os.Stat("/proc/" + pid); isTemp && gone != nil {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, e.Name())))
		}
	}
	return err
}
