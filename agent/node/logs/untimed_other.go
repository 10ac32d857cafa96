//go:build !linux

package logs

import "os"

func firstKept(_ *os.File, offset int64) int64 { return offset }
