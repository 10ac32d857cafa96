package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// portTimeout lets the last holder of a port finish dying, and paces a search through ports that are all taken.
const portTimeout = 250 * time.Millisecond

var errPortTaken = errors.New("another program has its port")

// awaitPorts fails if a program that muster does not know has one of the container's ports. That program would otherwise pass its checks.
func awaitPorts(ctx context.Context, c structs.Identity, template *structs.Template) error {
	host := c.Address
	if !net.ParseIP(host).IsLoopback() {
		host = "" // the program may listen on every address
	}
	for _, port := range template.Ports {
		leased := slices.IndexFunc(c.Ports, func(p structs.LeasedPort) bool { return p.Name == port.Name })
		if leased < 0 {
			continue
		}
		first := c.Ports[leased].Number
		if port.Static != 0 && !template.HasPrivateNetwork() {
			// Another protocol or address may share the number on purpose, as a machine's own resolver does with 53.
			if address := net.JoinHostPort(c.Address, strconv.Itoa(first)); staysTaken(ctx, address, false) {
				return fmt.Errorf("another program listens on %s, which is its static port; stop that, or pick another port", address)
			}
			continue
		}
		for number := first; number <= max(first, c.Ports[leased].Last); number++ {
			switch taken := staysTaken(ctx, net.JoinHostPort(host, strconv.Itoa(number)), true); {
			case taken && port.Static != 0: // the mapping would take its calls
				return fmt.Errorf("another program has the TCP or UDP port %d, which is its static port; stop that, or pick another port", number)
			case taken:
				return fmt.Errorf("%w, %d; keep the agent's -port-range for containers", errPortTaken, number)
			}
		}
	}
	return nil
}

func staysTaken(ctx context.Context, address string, orUDP bool) bool {
	return isTaken(address, orUDP) && rpc.Sleep(ctx, portTimeout) && isTaken(address, orUDP)
}

func isTaken(address string, orUDP bool) bool {
	// A child that was forked meanwhile would hold the port until it ran its program.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	inUse := func(socket io.Closer, err error) bool {
		if err == nil {
			socket.Close()
		}
		return errors.Is(err, syscall.EADDRINUSE)
	}
	return inUse(net.Listen("tcp", address)) || orUDP && inUse(net.ListenPacket("udp", address))
}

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
