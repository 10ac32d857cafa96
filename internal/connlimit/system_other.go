//go:build !linux

package connlimit

import (
	"math"
	"time"
)

func descriptors() uint64 { return math.MaxUint64 }

func limitStall(uintptr, time.Duration) error { return nil }
