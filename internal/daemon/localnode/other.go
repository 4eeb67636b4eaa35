//go:build !linux

package localnode

import (
	"context"
	"errors"
	"os"

	corev1 "k8s.io/api/core/v1"
)

// Doctor finds that this is not Linux.
func Doctor(context.Context) Findings {
	return Findings{{Check: "kernel", Result: "local nodes need Linux", Fix: "run Hangar in a virtual machine"}}
}

// MakeDir fails, since there are no nodes.
func MakeDir(string, os.FileMode) error { return errors.ErrUnsupported }

// RemoveAll meets no files of nodes.
func RemoveAll(_ context.Context, path string) error { return os.RemoveAll(path) }

// Capacity is not known where no node runs.
func Capacity() corev1.ResourceList { return nil }
