//go:build !linux

package datadir

import (
	"context"
	"errors"
)

// Free fails, since only a node that runs containers needs it.
func Free(string) (uint64, error) { return 0, errors.ErrUnsupported }

// SyncAll does nothing, for the same reason.
func SyncAll(string) error { return nil }

// Use is 0, for the same reason.
func Use(context.Context, ...string) int64 { return 0 }

// IsInMemory knows of no tmpfs.
func IsInMemory(string) bool { return false }
