package config

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	sockaddr "github.com/hashicorp/go-sockaddr"
	"github.com/hashicorp/go-sockaddr/template"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// parseAddresses reads IP addresses, or a go-sockaddr template that yields them.
func parseAddresses(text string) ([]netip.Addr, error) {
	if strings.Contains(text, "{{") {
		var err error
		if text, err = template.Parse(text); err != nil {
			return nil, err
		}
	}
	var addresses []netip.Addr
	for field := range strings.FieldsSeq(text) {
		address, err := netip.ParseAddr(strings.Trim(field, "[]"))
		if err != nil {
			return nil, fmt.Errorf("%q is not an IP address; give one without a port, such as 10.0.0.5", field)
		}
		addresses = append(addresses, address.Unmap())
	}
	if len(addresses) == 0 {
		return nil, errors.New("it names no IP address")
	}
	return addresses, nil
}

func parseAddress(text string) (netip.Addr, error) {
	addresses, err := parseAddresses(text)
	if err != nil {
		return netip.Addr{}, err
	}
	if len(addresses) > 1 {
		return netip.Addr{}, fmt.Errorf("it names several addresses, %s; pick one", addresses)
	}
	return addresses[0], nil
}

func (c *Config) findAdvertise() (err error) {
	switch {
	case c.Advertise.IsUnspecified():
		return fmt.Errorf("-advertise %s is no address that others can reach; give one of this machine's", c.Advertise)
	case c.Advertise.IsValid():
	case !c.Bind.IsUnspecified():
		c.Advertise = c.Bind
	default:
		private, _ := sockaddr.GetPrivateIPs() // a failure leaves it empty, which is refused below
		if c.Advertise, err = parseAddress(private); err != nil {
			return fmt.Errorf("with -bind %s the agent advertises the machine's private address, but %w; give -advertise", c.Bind, err)
		}
	}
	return nil
}

// OwnAddresses lists where -bind is reached, starting with the address that others use.
func (c *Config) OwnAddresses() []netip.Addr {
	bound := c.Bind
	if bound.IsUnspecified() {
		bound = loopback
	}
	return slices.Compact([]netip.Addr{c.Advertise, bound})
}

func (c *Config) checkPorts() error {
	for _, port := range []struct {
		flag     string
		number   int
		optional bool
	}{
		{"-http-port", c.Ports.HTTP, true}, {"-https-port", c.Ports.HTTPS, true},
		{"-grpc-port", c.Ports.GRPC, true}, {"-dns-port", c.Ports.DNS, true},
		{"-serf-lan-port", c.Ports.Gossip, false}, {"-server-port", c.Ports.Server, false},
	} {
		if port.number == 0 || port.number > math.MaxUint16 || port.number < 0 && !port.optional {
			return fmt.Errorf("%s is %d; give a port from 1 to 65535", port.flag, port.number)
		}
	}
	return nil
}

// checkExposure keeps an agent that authenticates nobody away from other machines.
func (c *Config) checkExposure() error {
	switch {
	case c.Keyed() && c.Insecure:
		return errors.New("-insecure is for an agent without -key-file; drop one of them")
	case c.Keyed():
		return nil
	case c.Ports.HTTPS > 0 && c.Ports.HTTPS != defaultHTTPSPort:
		return errors.New("-https-port needs a key; run `muster keygen` and give -key-file")
	}
	flag, exposed := "-bind", c.Bind
	for _, address := range c.Client {
		if exposed.IsLoopback() {
			flag, exposed = "-client", address
		}
	}
	if exposed.IsLoopback() || c.Insecure {
		return nil
	}
	return fmt.Errorf("%s %s would let anyone who can reach it run programs on the cluster and change its data; "+
		"run `muster keygen` and give -key-file, stay on loopback, or add -insecure if the network is trusted", flag, exposed)
}
