package network

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	mdnetlink "github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// This file has the few words of nftables that the rulesets are written in.

// A rule is its matches and then its action.
type rule = []expr.Any

// A value is loaded into register r0. The parts of a map's key or result go in the following ones.
const r0, r1, r2 = unix.NFT_REG32_00, unix.NFT_REG32_01, unix.NFT_REG32_02

// The offsets of fields in the headers.
const sourceAddress, destinationAddress, destinationPort = 12, 16, 2

const (
	// elementsPerBatch keeps a message within the size of an attribute, and of a socket's buffer.
	elementsPerBatch = 1000
	// answersBytes has room for the kernel's echo of each rule.
	answersBytes   = 2 << 20
	netlinkTimeout = 10 * time.Second
)

var loopback = netip.MustParsePrefix("127.0.0.0/8")

// newConn talks to the kernel in the calling thread's namespace, on a socket for each exchange.
func newConn() *nftables.Conn {
	conn, _ := nftables.New(nftables.WithSockOptions(func(c *mdnetlink.Conn) error { // it fails only if it is to open a socket now
		_ = c.SetReadBuffer(answersBytes) // the usual size serves for all but the largest rulesets
		return c.SetDeadline(time.Now().Add(netlinkTimeout))
	}))
	return conn
}

// chain is a base chain and its rules.
type chain struct {
	name     string
	kind     nftables.ChainType
	hook     *nftables.ChainHook
	priority nftables.ChainPriority
	rules    []rule
}

func addChains(conn *nftables.Conn, table *nftables.Table, chains []chain) {
	for _, c := range chains {
		added := conn.AddChain(&nftables.Chain{Table: table, Name: c.name, Type: c.kind, Hooknum: c.hook, Priority: &c.priority})
		for _, r := range c.rules {
			conn.AddRule(&nftables.Rule{Table: table, Chain: added, Exprs: r})
		}
	}
}

func all(parts ...rule) rule { return slices.Concat(parts...) }

func compare(equal bool, value []byte) expr.Any {
	if equal {
		return &expr.Cmp{Op: expr.CmpOpEq, Register: r0, Data: value}
	}
	return &expr.Cmp{Op: expr.CmpOpNeq, Register: r0, Data: value}
}

func loadAddress(offset, register uint32) expr.Any {
	return &expr.Payload{DestRegister: register, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4}
}

func loadPort(register uint32) expr.Any {
	return &expr.Payload{DestRegister: register, Base: expr.PayloadBaseTransportHeader, Offset: destinationPort, Len: 2}
}

func loadProtocol(register uint32) expr.Any {
	return &expr.Meta{Key: expr.MetaKeyL4PROTO, Register: register}
}

func maskWith(mask, xor []byte) expr.Any {
	return &expr.Bitwise{SourceRegister: r0, DestRegister: r0, Len: 4, Mask: mask, Xor: xor}
}

func addressIn(offset uint32, prefix netip.Prefix, wanted bool) rule {
	return rule{loadAddress(offset, r0), maskWith(net.CIDRMask(prefix.Bits(), 32), make([]byte, 4)), compare(wanted, prefix.Masked().Addr().AsSlice())}
}

func to(prefix netip.Prefix) rule    { return addressIn(destinationAddress, prefix, true) }
func from(prefix netip.Prefix) rule  { return addressIn(sourceAddress, prefix, true) }
func only(a netip.Addr) netip.Prefix { return netip.PrefixFrom(a, 32) }

func portBytes(port int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(port)) }

func toPorts(protocol byte, first, last int) rule {
	return rule{
		loadProtocol(r0), compare(true, []byte{protocol}),
		loadPort(r0), &expr.Range{Op: expr.CmpOpEq, Register: r0, FromData: portBytes(first), ToData: portBytes(last)},
	}
}

// link matches the name of the link that a packet comes in or goes out by. With no final NUL, a name is a prefix.
func link(direction expr.MetaKey, name string, wanted bool) rule {
	return rule{&expr.Meta{Key: direction, Register: r0}, compare(wanted, []byte(name))}
}

func inBy(name string) rule  { return link(expr.MetaKeyIIFNAME, name, true) }
func outBy(name string) rule { return link(expr.MetaKeyOIFNAME, name, true) }

func flowHas(key expr.CtKey, bits uint32) rule {
	none := make([]byte, 4)
	return rule{&expr.Ct{Key: key, Register: r0}, maskWith(binary.NativeEndian.AppendUint32(nil, bits), none), compare(false, none)}
}

// statusDestinationNAT is IPS_DST_NAT.
const statusDestinationNAT = 1 << 5

var (
	established = flowHas(expr.CtKeySTATE, expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED)
	translated  = flowHas(expr.CtKeySTATUS, statusDestinationNAT)
	toMachine   = rule{&expr.Fib{Register: r0, FlagDADDR: true, ResultADDRTYPE: true}, compare(true, binary.NativeEndian.AppendUint32(nil, unix.RTN_LOCAL))}

	accept     = rule{&expr.Verdict{Kind: expr.VerdictAccept}}
	drop       = rule{&expr.Verdict{Kind: expr.VerdictDrop}}
	reject     = rule{&expr.Reject{Type: unix.NFT_REJECT_ICMP_UNREACH, Code: icmpPortUnreachable}}
	masquerade = rule{&expr.Masq{}}
)

const icmpPortUnreachable = 3

// translateTo sends the packet to the address in r0 and the port in r1.
var translateTo = rule{&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: r0, RegProtoMin: r1}}

// portMap leads from a protocol and a port, and with byAddress from the address too, to a container's address and port.
type portMap struct {
	*nftables.Set
	byAddress bool
}

func newPortMap(table *nftables.Table, name string, byAddress bool) portMap {
	key := []nftables.SetDatatype{nftables.TypeInetProto, nftables.TypeInetService}
	if byAddress {
		key = append(key, nftables.TypeIPAddr)
	}
	return portMap{&nftables.Set{
		Table: table, Name: name, IsMap: true,
		KeyType: nftables.MustConcatSetType(key...), DataType: nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeInetService),
	}, byAddress}
}

// translate is the rule that applies the map.
func (m portMap) translate() rule {
	load := rule{loadProtocol(r0), loadPort(r1)}
	if m.byAddress {
		load = append(load, loadAddress(destinationAddress, r2))
	}
	return all(load, rule{&expr.Lookup{SetName: m.Name, SourceRegister: r0, DestRegister: r0, IsDestRegSet: true}}, translateTo)
}

// elements returns the container's entries for a portMap. at is invalid for one that is not byAddress.
func (n *Network) elements(at netip.Addr) (elements []nftables.SetElement) {
	padding := []byte{0, 0} // each part takes a whole register
	for _, m := range n.spec.Mappings {
		for i := range m.Count {
			elements = append(elements, nftables.SetElement{
				Key: slices.Concat([]byte{m.protocol(), 0}, padding, portBytes(m.From+i), padding, at.AsSlice()),
				Val: slices.Concat(n.address.AsSlice(), portBytes(m.To+i), padding),
			})
		}
	}
	return elements
}

func (m Mapping) protocol() byte {
	if m.UDP {
		return unix.IPPROTO_UDP
	}
	return unix.IPPROTO_TCP
}

// inBatches queues a change to a map's elements. The caller flushes the last batch, which is nearly always the only one.
func inBatches(conn *nftables.Conn, change func(*nftables.Set, []nftables.SetElement) error, set *nftables.Set, elements []nftables.SetElement) error {
	for batch := range slices.Chunk(elements, elementsPerBatch) {
		if err := change(set, batch); err != nil {
			return err
		}
		if len(elements) > elementsPerBatch {
			if err := conn.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}
