package network

import (
	"cmp"
	"math"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/structs"
)

// aliases stand for the machine's loopback addresses between a container and the machine, since the container's are its own.
// The range is reserved, and leads only to mapped ports.
var aliases = netip.MustParsePrefix("240.0.0.0/8")

func aliasOf(address netip.Addr) netip.Addr {
	bytes := address.As4()
	bytes[0] = aliases.Addr().As4()[0]
	return netip.AddrFrom4(bytes)
}

// confine is called within the namespace, before its link is up.
func (n *Network) confine() error {
	conn := newConn()
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "muster"})
	ports := newPortMap(table, "ports", false)
	if err := conn.AddSet(ports.Set, nil); err != nil {
		return err
	}
	addChains(conn, table, n.chains(ports))
	return cmp.Or(inBatches(conn, conn.SetAddElements, ports.Set, n.elements(netip.Addr{})), conn.Flush())
}

func (n *Network) chains(ports portMap) []chain {
	node, leaving := n.spec.Node, outBy(innerLink)
	input := []rule{all(inBy("lo\x00"), accept), all(established, accept)}
	for _, m := range n.spec.Mappings {
		input = append(input, all(toPorts(m.protocol(), m.To, m.To+m.Count-1), accept))
	}
	output := []rule{all(established, accept), all(to(loopback), accept), all(to(only(n.address)), accept), all(to(node.Range), reject)}
	for _, blocked := range node.Blocked {
		output = append(output, all(to(blocked), reject))
	}
	return []chain{
		{"input", nftables.ChainTypeFilter, nftables.ChainHookInput, *nftables.ChainPriorityFilter, append(input, drop)},
		{"output", nftables.ChainTypeFilter, nftables.ChainHookOutput, *nftables.ChainPriorityFilter, output},
		{"destinations", nftables.ChainTypeNAT, nftables.ChainHookOutput, *nftables.ChainPriorityNATDest, n.redirections(ports)},
		{"sources", nftables.ChainTypeNAT, nftables.ChainHookPostrouting, *nftables.ChainPriorityNATSource, []rule{
			// The program's UDP reply to a loopback address would not come from the address that was called.
			all(leaving, from(loopback), masquerade), all(to(only(n.address)), from(loopback), masquerade),
		}},
		// A socket that is bound to the link can send anything there, and the machine's end takes loopback addresses.
		{"leaving", nftables.ChainTypeFilter, nftables.ChainHookPostrouting, *nftables.ChainPriorityNATSource + 1, []rule{
			all(leaving, to(loopback), drop), all(leaving, addressIn(sourceAddress, only(n.address), false), drop),
		}},
	}
}

// dockerResolver is where configurations written for Docker, nginx's among them, expect a name server.
var dockerResolver = netip.AddrFrom4([4]byte{127, 0, 0, 11})

// redirections lead the container to the keeper's resolver, to the proxy, to its own mapped ports, and on a node at a loopback address to its neighbours'.
func (n *Network) redirections(ports portMap) (rules []rule) {
	const dnsPort = 53
	node, protocols := n.spec.Node, []byte{unix.IPPROTO_TCP, unix.IPPROTO_UDP}
	toRelay := all(rule{&expr.Immediate{Register: r0, Data: relayAddress.AsSlice()}, &expr.Immediate{Register: r1, Data: portBytes(relayDNSPort)}}, translateTo)
	if len(n.spec.InMesh().Upstreams) > 0 {
		toProxy := rule{&expr.Immediate{Register: r0, Data: relayAddress.AsSlice()}, &expr.Immediate{Register: r1, Data: portBytes(proxyPort)}}
		rules = append(rules, all(to(structs.UpstreamRange), toPorts(unix.IPPROTO_TCP, 1, math.MaxUint16), toProxy, translateTo))
	}
	for _, server := range append(nameServers(), dockerResolver) {
		for _, protocol := range protocols {
			if server.Is4() {
				rules = append(rules, all(to(only(server)), toPorts(protocol, dnsPort, dnsPort), toRelay))
			}
		}
	}
	if rules = append(rules, all(to(only(node.Address)), ports.translate())); !node.Address.IsLoopback() {
		return rules
	}
	rules = append(rules, all(to(only(aliasOf(node.Address))), ports.translate()))
	for _, m := range n.spec.Mappings {
		if m.To <= node.Ports.Last && m.To+m.Count > node.Ports.First {
			rules = append(rules, all(toPorts(m.protocol(), m.To, m.To+m.Count-1), accept))
		}
	}
	toAlias := rule{
		loadAddress(destinationAddress, r0), maskWith([]byte{0, 255, 255, 255}, aliases.Addr().AsSlice()),
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: r0},
	}
	for _, protocol := range protocols {
		rules = append(rules, all(to(loopback), toPorts(protocol, node.Ports.First, node.Ports.Last), toAlias))
	}
	return rules
}
