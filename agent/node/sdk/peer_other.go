//go:build !linux

package sdk

import (
	"errors"
	"fmt"
	"net"
)

// PeerUID fails on every system but Linux.
func PeerUID(net.Conn) (int, error) {
	return 0, fmt.Errorf("find the user of a TCP peer: %w", errors.ErrUnsupported)
}
