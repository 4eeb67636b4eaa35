// Package references reads and checks the Secrets and ConfigMaps that a spec names.
package references
