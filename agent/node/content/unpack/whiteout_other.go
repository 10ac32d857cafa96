//go:build !linux

package unpack

import (
	"errors"
	"os"
)

func whiteOut(*os.Root, string) error { return errors.ErrUnsupported }
