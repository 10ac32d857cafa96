package agent

import (
	"net"
	"net/netip"

	"github.com/muster-cluster/muster/structs"
)

// tellContainers adds the address of the gRPC API to their environment, which is how a master finds the cluster.
func (a *agent) tellContainers() {
	if len(a.listeners.grpc) == 0 {
		return
	}
	address := a.listeners.grpc[0].Addr().(*net.TCPAddr).AddrPort()
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
	}
	a.cfg.PassEnv[structs.EnvGRPCAddress] = address.String()
}
