//go:build !linux

package datadir

import "errors"

// Free fails, since only a node that runs containers needs it.
func Free(string) (uint64, error) { return 0, errors.ErrUnsupported }

// SyncAll does nothing, for the same reason.
func SyncAll(string) error { return nil }
