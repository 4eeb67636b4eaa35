//go:build !linux

package etcd

// trimLog has no way to take zeros out of a file.
func trimLog(string) error { return nil }
