// Package pin resolves a release to digests and stored binaries. It is the only step that talks to a registry.
package pin
