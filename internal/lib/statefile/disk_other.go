//go:build !linux

package statefile

import (
	"errors"
	"os"
)

// Room is not known here, where no datastore shares the disk.
func Room(string) (size, free int64, err error) { return 0, 0, errors.ErrUnsupported }

func startWriteback(*os.File) {}
