package probe

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// Bound passes while a UDP socket is bound to Port where others can reach it, on the network of process PID. It reads
// the kernel's table, since a datagram could upset a game, and silence would prove nothing.
type Bound struct {
	PID, Port int
	// Address is the node's, which may be a loopback address.
	Address netip.Addr
}

// Try implements Probe.
func (p Bound) Try(context.Context) Result {
	action, ending := fmt.Sprint("UDP port ", p.Port), fmt.Sprintf(":%04X", p.Port)
	outcome := "nothing listens"
	for _, table := range []string{"udp", "udp6"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", p.PID, table)) // the process, or IPv6, may be missing
		for line := range strings.Lines(string(text)) {
			if !strings.Contains(line, ending) {
				continue
			}
			digits, isOurs := strings.CutSuffix(strings.Fields(line)[1], ending)
			if at := parseKernelAddress(digits); isOurs && (!at.IsLoopback() || at == p.Address) {
				return newResult(structs.Passing, action, "bound")
			} else if isOurs {
				outcome = "it listens only on " + at.String()
			}
		}
	}
	return newResult(structs.Critical, action, outcome)
}

// parseKernelAddress reads words of 32 bits, each in the machine's own order.
func parseKernelAddress(digits string) netip.Addr {
	raw, _ := hex.DecodeString(digits) // anything else gives the zero address
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	address, _ := netip.AddrFromSlice(raw)
	return address.Unmap()
}
