//go:build !linux

package unpack

import (
	"context"
	"errors"
	"io"
)

// Layer needs Linux.
func Layer(io.Reader, string, int64) ([]string, error) { return nil, errors.ErrUnsupported }

// Parents needs Linux.
func Parents(context.Context, []Unpacked, string) error { return errors.ErrUnsupported }
