//go:build !linux

package store

import (
	"errors"
	"os"
)

// allocate does nothing, since no container shares the disk here.
func allocate(*os.File, int64) (int64, error) { return 0, errors.ErrUnsupported }

func diskBytes(string) int64 { return 0 }

func freeBytes(string) (bytes int64, known bool) { return 0, false }
