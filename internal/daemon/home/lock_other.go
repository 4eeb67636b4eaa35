//go:build !linux

package home

import "errors"

// Try fails, since Hangar runs in a home only on Linux.
func (Lock) Try() (release func(), err error) { return nil, errors.ErrUnsupported }

// Holder finds none.
func (Lock) Holder() (int, error) { return 0, nil }
