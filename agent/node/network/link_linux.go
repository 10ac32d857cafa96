package network

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// innerLink is the container's end of the pair.
const innerLink = "eth0"

// addLink picks the address. A link's name holds that, so the kernel keeps all the keepers of a machine from picking the same.
func (n *Network) addLink() error {
	within := n.spec.Node.Range.Masked()
	const reserved = 3 // the range's own, the gateway's, and broadcast
	size, first := uint32(1)<<(32-within.Bits())-reserved, binary.BigEndian.Uint32(n.spec.gateway().Next().AsSlice())
	// Any start will do that makes it rare for an address to be reused while the kernel still tracks its flows.
	for i, start := uint32(0), rand.Uint32N(size); i < size; i++ {
		address, _ := netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, first+(start+i)%size))
		attributes := netlink.NewLinkAttrs()
		// With no hardware address of ours, udev would change it while the container has it cached.
		attributes.Name, attributes.HardwareAddr, attributes.MTU = linkName(address), append(net.HardwareAddr{2, 1}, address.AsSlice()...), mtuAt(n.spec.Node.Address)
		outer := &netlink.Veth{LinkAttrs: attributes, PeerName: innerLink, PeerNamespace: netlink.NsFd(n.namespace.Fd()), PeerTxQLen: -1}
		switch err := netlink.LinkAdd(outer); {
		case err == nil:
			n.address = address
			return n.configureOuter(outer)
		case !errors.Is(err, unix.EEXIST):
			return fmt.Errorf("add a veth link: %w", err)
		}
	}
	return fmt.Errorf("every address of -network-range %s is in use; widen it", within)
}

// mtuAt is that of the link by which a node is reached, since a larger packet would be lost where ICMP is filtered.
func mtuAt(node netip.Addr) int {
	const ethernet = 1500
	addresses, _ := netlink.AddrList(nil, netlink.FAMILY_V4) // the usual size serves in any case of doubt
	for _, address := range addresses {
		if address.IP.Equal(node.AsSlice()) {
			if link, err := netlink.LinkByIndex(address.LinkIndex); err == nil {
				return min(link.Attrs().MTU, ethernet)
			}
		}
	}
	return ethernet
}

func (n *Network) configureOuter(link netlink.Link) error {
	name := link.Attrs().Name
	// route_localnet lets the machine call a port at its loopback address. It is set on this link alone, where the container's rules guard it.
	return cmp.Or(
		disableIPv6(name), setLinkOption(name, "forwarding", "1"), setLinkOption(name, "route_localnet", "1"), netlink.LinkSetUp(link),
		netlink.AddrAdd(link, &netlink.Addr{IPNet: single(n.spec.gateway()), Peer: single(n.address)}),
	)
}

// configureInner is called within the namespace. As in Docker, any user may then ping, and listen on a low port.
func (n *Network) configureInner() error {
	link, err := netlink.LinkByName(innerLink)
	if err != nil {
		return err
	}
	if n.spec.Node.Address.IsLoopback() {
		err = setLinkOption(innerLink, "route_localnet", "1")
	}
	allowPing()
	return cmp.Or(
		err, disableIPv6(innerLink), setOption("ipv4/ip_forward", "0"), setOption("ipv4/ip_unprivileged_port_start", "0"),
		netlink.LinkSetUp(link), netlink.AddrAdd(link, &netlink.Addr{IPNet: single(n.address)}),
		netlink.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Gw: n.spec.gateway().AsSlice(), Flags: int(netlink.FLAG_ONLINK)}),
	)
}

// allowPing names every group that the kernel lets it. An image's other groups lie above that, by default.
func allowPing() {
	if setOption("ipv4/ping_group_range", "0 4294967294") != nil {
		_ = setOption("ipv4/ping_group_range", "0 2147483647") // the limit before Linux 6.4
	}
}

// findAddress is called within the namespace.
func (n *Network) findAddress() error {
	addresses, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	for _, found := range addresses {
		if address, _ := netip.AddrFromSlice(found.IP.To4()); found.Label == innerLink {
			n.address = address
			return nil
		}
	}
	return cmp.Or(err, errors.New("it has no address"))
}

// removeLink does at once what the end of the namespace would, which a closing socket can put off for minutes.
func (n *Network) removeLink() error {
	return n.Do(func() error {
		link, err := netlink.LinkByName(innerLink)
		if errors.As(err, new(netlink.LinkNotFoundError)) {
			return nil
		} else if err != nil {
			return err
		}
		return netlink.LinkDel(link)
	})
}

func single(address netip.Addr) *net.IPNet {
	return &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(32, 32)}
}

// disableIPv6 keeps the container from the machine's link-local address, which no rule covers.
func disableIPv6(link string) error {
	if err := setOption("ipv6/conf/"+link+"/disable_ipv6", "1"); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func setLinkOption(link, name, value string) error {
	return setOption("ipv4/conf/"+link+"/"+name, value)
}

// setOption writes a sysctl of the thread's namespace.
func setOption(name, value string) error {
	return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0)
}
