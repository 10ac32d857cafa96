//go:build !linux

package network

import "errors"

// Within fails, since this system has no network namespaces.
func Within(int, func()) error { return errors.ErrUnsupported }
