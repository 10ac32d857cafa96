package probe

import (
	"context"
	"net"

	"github.com/muster-cluster/muster/structs"
)

// UDP sends a datagram to Address, and fails only if it is refused. Silence passes, since a service need not answer.
type UDP struct {
	Address string
}

// Try implements Probe.
func (p UDP) Try(ctx context.Context) Result {
	action := "UDP connect " + p.Address
	conn, err := new(net.Dialer).DialContext(ctx, "udp", p.Address)
	if err != nil {
		return failure(action, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := conn.Write([]byte("ping")); err != nil {
		return failure(action, err)
	}
	if _, err := conn.Read(make([]byte, structs.MaxCheckOutputBytes)); err != nil && ctx.Err() == nil {
		return failure(action, err)
	}
	return newResult(structs.Passing, action, "Success")
}
