// Package network gives a container a network namespace of its own, joined to the machine by a routed veth pair.
//
// What confines a container is a ruleset inside its namespace. It has no rights over that, and no reload of the
// machine's firewall reaches it. The machine's own rules only translate addresses, so to lose them closes ports and frees no container.
//
// A namespace has no name: it ends with its last process and the keeper's hold on it, and takes its links along.
package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// linkPrefix starts the name of each link on the machine. The container's address follows, in hex.
const linkPrefix = "muster"

// relayAddress is where the keeper listens in each namespace. Its ports lie above those that the kernel hands out.
var relayAddress = netip.AddrFrom4([4]byte{127, 0, 0, 11})

const relayDNSPort, relayHTTPPort, relayGRPCPort, proxyPort = 65053, 65500, 65502, 65001

// Node is what all the private networks of a node share.
type Node struct {
	// Address is the node's. If it is a loopback address, ports are mapped there alone, and otherwise on each of the machine's.
	Address netip.Addr `codec:"address"`
	// Range has the containers' addresses. The first is the machine's, on every link.
	Range netip.Prefix `codec:"range"`
	// Blocked are out of the containers' reach.
	Blocked []netip.Prefix `codec:"blocked,omitempty"`
	// Ports are those that the node grants.
	Ports structs.PortRange `codec:"ports"`
	Agent Agent             `codec:"agent"`
}

// Agent is where the node's agent listens. An address is "" if it does not.
type Agent struct {
	HTTP string `codec:"http,omitempty"`
	GRPC string `codec:"grpc,omitempty"`
	DNS  string `codec:"dns,omitempty"`
	// Domains are those that DNS answers for.
	Domains []string `codec:"domains,omitempty"`
}

// Env returns the variables that lead a container on the machine's network to the agent.
func (a Agent) Env() map[string]string {
	env := map[string]string{}
	for name, address := range map[string]string{structs.EnvHTTPAddress: a.HTTP, structs.EnvGRPCAddress: a.GRPC} {
		if address != "" {
			env[name] = address
		}
	}
	return env
}

// Relayed returns the agent as a container on a private network reaches it.
func (a Agent) Relayed() Agent {
	relayed := func(address string, port uint16) string {
		if address == "" {
			return ""
		}
		return netip.AddrPortFrom(relayAddress, port).String()
	}
	return Agent{HTTP: relayed(a.HTTP, relayHTTPPort), GRPC: relayed(a.GRPC, relayGRPCPort)}
}

// Check says why the node cannot have private networks, if it cannot.
func (n Node) Check() error {
	switch {
	case os.Geteuid() != 0:
		return errors.New("that takes an agent that runs as root")
	case !n.Address.Is4():
		return fmt.Errorf("they carry IPv4, and the node's address is %s", n.Address)
	}
	for _, own := range MachineAddresses() {
		if own.Overlaps(n.Range) {
			return fmt.Errorf("-network-range %s overlaps the machine's own %s; give another", n.Range, own)
		}
	}
	return nil
}

// MachineAddresses returns the machine's addresses with their subnets, without those on the links to containers.
func MachineAddresses() (prefixes []netip.Prefix) {
	links, _ := net.Interfaces() // a failure leaves none
	for _, link := range links {
		if isOurs(link.Name) {
			continue
		}
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				prefixes = append(prefixes, prefix)
			}
		}
	}
	return prefixes
}

func linkName(address netip.Addr) string { return fmt.Sprintf("%s%x", linkPrefix, address.As4()) }

func isOurs(link string) bool { return strings.HasPrefix(link, linkPrefix) }

// Spec describes one container's network.
type Spec struct {
	Node     Node      `codec:"node"`
	Mappings []Mapping `codec:"mappings,omitempty"`
	// Mesh is nil if it has no part in that.
	Mesh *Mesh `codec:"mesh,omitempty" since:"2,optional"`
}

// Mesh is what the node's proxy does for a container.
type Mesh struct {
	// Service is its identity.
	Service   string                 `codec:"service"`
	Upstreams []structs.MeshUpstream `codec:"upstreams,omitempty"`
	// Ports are not mapped. The proxy listens on them, and calls the program from within.
	Ports []Mapping `codec:"ports,omitempty"`
}

// Mapping leads Count ports in a row, of the node, to as many of the container's.
type Mapping struct {
	UDP   bool `codec:"udp,omitempty"`
	From  int  `codec:"from"`
	To    int  `codec:"to"`
	Count int  `codec:"count"`
}

// For returns a container's network, or nil if it is to be on the machine's.
func (n Node) For(t *structs.Template, c structs.Identity) *Spec {
	if !t.HasPrivateNetwork() {
		return nil
	}
	spec := &Spec{Node: n}
	if t.InMesh() {
		spec.Mesh = &Mesh{Service: c.Origin(), Upstreams: t.Upstreams}
	}
	for _, leased := range c.Ports {
		port := t.Port(leased.Name)
		mapping := Mapping{UDP: port.Protocol == "udp", From: leased.Number, To: t.ListensOn(leased), Count: max(port.Count, 1)}
		if port.InMesh() {
			spec.Mesh.Ports = append(spec.Mesh.Ports, mapping)
			continue
		}
		// A static number can be declared only once, so it stands for both protocols.
		if spec.Mappings = append(spec.Mappings, mapping); port.Static != 0 {
			mapping.UDP = !mapping.UDP
			spec.Mappings = append(spec.Mappings, mapping)
		}
	}
	return spec
}

func (s *Spec) gateway() netip.Addr { return s.Node.Range.Masked().Addr().Next() }

// mapsUDP reports whether that UDP port of the node is the container's.
func (s *Spec) mapsUDP(port int) bool {
	for _, m := range s.Mappings {
		if m.UDP && port >= m.From && port < m.From+m.Count {
			return true
		}
	}
	return false
}

// Inside returns the container's own number for a port of the node. s is nil on the machine's network.
func (s *Spec) Inside(port int) int {
	if s != nil {
		all := slices.Concat(s.Mappings, s.InMesh().Ports)
		if i := slices.IndexFunc(all, func(m Mapping) bool { return m.From == port }); i >= 0 {
			return all[i].To
		}
	}
	return port
}

// InMesh returns the zero value if it is not. s is nil on the machine's network.
func (s *Spec) InMesh() Mesh {
	if s == nil || s.Mesh == nil {
		return Mesh{}
	}
	return *s.Mesh
}

// Confines reports whether an address is out of the containers' reach.
func (n Node) Confines(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return (address.IsLoopback() || address.IsUnspecified()) && !n.Address.IsLoopback() || n.Range.Contains(address) || address.Is6() && !address.IsLoopback() && (!address.IsGlobalUnicast() || address == metadataIPv6) ||
		slices.ContainsFunc(n.Blocked, func(blocked netip.Prefix) bool { return blocked.Contains(address) })
}

// metadataIPv6 is where AWS serves a machine's credentials too.
var metadataIPv6 = netip.MustParseAddr("fd00:ec2::254")
