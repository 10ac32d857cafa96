package probe

import (
	"context"
	"net"

	"github.com/muster-cluster/muster/structs"
)

// TCP passes if Address accepts a connection.
type TCP struct {
	Address string
}

// Try implements Probe.
func (p TCP) Try(ctx context.Context) Result {
	action := "TCP connect " + p.Address
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.Address)
	if err != nil {
		return failure(action, err)
	}
	conn.Close()
	return newResult(structs.Passing, action, "Success")
}
