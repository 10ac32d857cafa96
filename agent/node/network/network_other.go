//go:build !linux

package network

import (
	"context"
	"errors"
	"net"
)

// Within fails, since this system has no network namespaces.
func Within(int, func()) error { return errors.ErrUnsupported }

// DialWithin fails likewise.
func DialWithin(context.Context, int, int) (net.Conn, error) { return nil, errors.ErrUnsupported }
