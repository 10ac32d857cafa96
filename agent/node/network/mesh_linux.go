package network

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/structs"
)

// upstreamNames includes each name within the machine's search domains. A resolver tries those first, and must not find another host there.
func upstreamNames(upstreams []structs.MeshUpstream) map[string]netip.Addr {
	names := map[string]netip.Addr{}
	if len(upstreams) == 0 {
		return nil
	}
	if config, err := dns.ClientConfigFromFile("/etc/resolv.conf"); err == nil {
		for i, u := range upstreams {
			for _, name := range config.NameList(u.Name) {
				names[dns.CanonicalName(name)] = structs.UpstreamAddress(i)
			}
		}
	}
	for i, u := range upstreams {
		names[dns.Fqdn(u.Name)] = structs.UpstreamAddress(i)
	}
	return names
}

func answerWith(query *dns.Msg, address netip.Addr) *dns.Msg {
	const seconds = 3600 // it never changes
	reply, question := new(dns.Msg).SetReply(query), query.Question[0]
	if reply.Authoritative, reply.RecursionAvailable = true, true; question.Qtype == dns.TypeA {
		reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: seconds}, A: address.AsSlice()}}
	}
	return reply
}

// Spec returns what it was made from.
func (n *Network) Spec() *Spec { return n.spec }

// Namespace is for another process to Borrow.
func (n *Network) Namespace() *os.File { return n.namespace }

// Borrow takes a network that a keeper has connected. Its caller closes the file.
func Borrow(spec *Spec, namespace *os.File) (*Network, error) {
	n := &Network{spec: spec, namespace: namespace}
	return n, n.Do(n.findAddress)
}

// ListenForUpstreams returns the socket that gets the container's calls to all of them.
func (n *Network) ListenForUpstreams() (listener *net.TCPListener, _ error) {
	err := n.Do(func() (err error) {
		listener, err = net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(relayAddress, proxyPort)))
		return err
	})
	return listener, err
}

// Called returns the upstream and the port that the container dialled, to come to that socket.
func (n *Network) Called(conn *net.TCPConn) (_ structs.MeshUpstream, port int, _ error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return structs.MeshUpstream{}, 0, err
	}
	var original *unix.IPv6Mreq // it has room for a sockaddr_in, which has no call of its own
	if closed := raw.Control(func(fd uintptr) { original, err = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST) }); closed != nil || err != nil {
		return structs.MeshUpstream{}, 0, errors.Join(closed, err)
	}
	for i, u := range n.spec.Mesh.Upstreams {
		if structs.UpstreamAddress(i) == netip.AddrFrom4([4]byte(original.Multiaddr[4:8])) {
			return u, int(binary.BigEndian.Uint16(original.Multiaddr[2:4])), nil
		}
	}
	return structs.MeshUpstream{}, 0, errors.New("that address is no upstream's")
}

// DialProgram calls from within, at the container's own address. Many programs would take a call at loopback for their own, and ask it for no password.
// It takes a thread while it waits.
func (n *Network) DialProgram(ctx context.Context, port int) (conn net.Conn, _ error) {
	err := n.Do(func() (err error) {
		conn, err = (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp4", netip.AddrPortFrom(n.address, uint16(port)).String())
		return err
	})
	return conn, err
}

// DialWithin is DialProgram for the network of a process.
func DialWithin(ctx context.Context, pid, port int) (net.Conn, error) {
	n, err := Open(nil, pid)
	if err != nil {
		return nil, err
	}
	defer n.namespace.Close()
	if err := n.Do(n.findAddress); err != nil {
		return nil, err
	}
	return n.DialProgram(ctx, port)
}
