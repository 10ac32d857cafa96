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
)

// portTimeout lets the last holder of a port finish dying, and paces a search through ports that are all taken.
const portTimeout = 250 * time.Millisecond

var errPortTaken = errors.New("another program has its port")

// awaitPorts fails if a program that muster does not know has a port that muster picked. A static one is the owner's choice.
func awaitPorts(ctx context.Context, c structs.Identity, template *structs.Template) error {
	host := c.Address
	if !net.ParseIP(host).IsLoopback() {
		host = "" // the program may listen on every address
	}
	for _, port := range template.Ports {
		leased := slices.IndexFunc(c.Ports, func(p structs.LeasedPort) bool { return p.Name == port.Name })
		if port.Static != 0 || leased < 0 {
			continue
		}
		first := c.Ports[leased].Number
		for number := first; number <= max(first, c.Ports[leased].Last); number++ {
			address := net.JoinHostPort(host, strconv.Itoa(number))
			if isTaken(address) && rpc.Sleep(ctx, portTimeout) && isTaken(address) {
				return fmt.Errorf("%w, %d; keep the agent's -port-range for containers", errPortTaken, number)
			}
		}
	}
	return nil
}

func isTaken(address string) bool {
	// A child that was forked meanwhile would hold the port until it ran its program.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	inUse := func(socket io.Closer, err error) bool {
		if err == nil {
			socket.Close()
		}
		return errors.Is(err, syscall.EADDRINUSE)
	}
	return inUse(net.Listen("tcp", address)) || inUse(net.ListenPacket("udp", address))
}
