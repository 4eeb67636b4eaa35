package registry

import "os"

// lockDir cannot lock a directory here, so only one command at a time may write to a layout.
func lockDir(*os.File) error { return nil }
