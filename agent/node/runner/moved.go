package runner

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// noteStranded asks for the replacement of each container that started when the machine had
// another address, and does not listen at this one. Those that listen at every address are kept.
func (r *Runner) noteStranded() {
	r.mu.Lock()
	defer r.mu.Unlock()
	address := r.cfg.Fingerprint.Address
	for _, c := range r.containers {
		was, ports := c.Identity.Address, c.Identity.Ports
		if !c.Ended() && was != address && len(ports) > 0 && !slices.ContainsFunc(ports, func(p structs.LeasedPort) bool { return isBound(address, p.Number) }) {
			c.unfit = &wire.Unfit{Reason: fmt.Sprintf("its node has moved from %s to %s, where it does not listen", was, address)}
		}
	}
}

// isBound gives the benefit of the doubt where it cannot try, as at an address that is only advertised.
func isBound(host string, port int) bool {
	address := net.JoinHostPort(host, strconv.Itoa(port))
	stream, noStream := net.Listen("tcp", address)
	if noStream == nil {
		stream.Close()
	}
	packets, noPackets := net.ListenPacket("udp", address)
	if noPackets == nil {
		packets.Close()
	}
	return noStream != nil || noPackets != nil
}
