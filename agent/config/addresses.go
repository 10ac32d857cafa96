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

	"github.com/muster-cluster/muster/agent/node/network"

	"github.com/muster-cluster/muster/structs"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Addresses list where each of the callers' ports is opened.
type Addresses struct{ HTTP, HTTPS, GRPC, DNS []netip.Addr }

func (l *loader) addressReaders() map[string]reader {
	readers, a := map[string]reader{}, &l.Addresses
	for key, list := range map[string]*[]netip.Addr{"addresses.http": &a.HTTP, "addresses.https": &a.HTTPS, "addresses.grpc": &a.GRPC, "addresses.dns": &a.DNS} {
		readers[key] = scalar(func(text string) (err error) {
			if *list = nil; text != "" {
				l.given[key] = append(l.given[key], text)
				*list, err = parseAddresses(text)
			}
			return err
		})
	}
	return readers
}

func (c *Config) completeAddresses() {
	for _, list := range []*[]netip.Addr{&c.Addresses.HTTP, &c.Addresses.GRPC, &c.Addresses.DNS} {
		if *list == nil {
			*list = c.Client
		}
	}
	if c.Addresses.HTTPS == nil {
		c.Addresses.HTTPS = []netip.Addr{c.Bind}
	}
}

// AddressSetting names the setting that says where a protocol listens: "http", "https", "grpc" or "dns".
func (c *Config) AddressSetting(protocol string) string {
	switch key := "addresses." + protocol; {
	case c.given[key] != nil:
		return key
	case protocol == "https":
		return "-bind"
	}
	return "-client"
}

func (c *Config) allowHost(text string) error {
	name := structs.Fold(strings.TrimSuffix(text, "."))
	if !domainName.MatchString(name) {
		return fmt.Errorf("%q is not a host name; give one without a port or a wildcard, such as consul", text)
	}
	c.AllowHosts = append(c.AllowHosts, name)
	return nil
}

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
		if strings.HasPrefix(field, "unix://") {
			return nil, fmt.Errorf("muster serves no Unix socket; in place of %s give an IP address, such as 127.0.0.1", field)
		} else if err != nil {
			return nil, fmt.Errorf("%q is not an IP address; give one without a port, such as 10.0.0.5", field)
		}
		if !slices.Contains(addresses, address.Unmap()) {
			addresses = append(addresses, address.Unmap())
		}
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
		// The links to containers have a private address too.
		addresses := slices.DeleteFunc(strings.Fields(private), func(text string) bool {
			return !slices.ContainsFunc(network.MachineAddresses(), func(own netip.Prefix) bool { return own.Addr().String() == text })
		})
		if c.Advertise, err = parseAddress(strings.Join(addresses, " ")); err != nil {
			return fmt.Errorf("with -bind %s the agent advertises the machine's private address, but %w; give -advertise", c.Bind, err)
		}
	}
	return nil
}

// OwnAddresses lists where -bind and HTTPS are reached, starting with the address that others use.
func (c *Config) OwnAddresses() []netip.Addr {
	bound := c.Bind
	if bound.IsUnspecified() {
		bound = loopback
	}
	own := slices.Compact([]netip.Addr{c.Advertise, bound})
	for _, address := range c.Addresses.HTTPS {
		if address.IsUnspecified() {
			address = loopback
		}
		if !slices.Contains(own, address) {
			own = append(own, address)
		}
	}
	return own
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
	case c.DefaultToken != "":
		return errors.New("acl.tokens.default is set, but without a key there are no tokens and the agent would run open; run `muster keygen` and set key_file")
	case c.Ports.HTTPS > 0 && c.Ports.HTTPS != defaultHTTPSPort:
		return errors.New("-https-port needs a key; run `muster keygen` and give -key-file")
	}
	flag, exposed := "-bind", c.Bind
	for _, open := range []struct {
		protocol  string
		addresses []netip.Addr
		port      int
	}{{"http", c.Addresses.HTTP, c.Ports.HTTP}, {"grpc", c.Addresses.GRPC, c.Ports.GRPC}, {"dns", c.Addresses.DNS, c.Ports.DNS}} {
		for _, address := range open.addresses {
			if exposed.IsLoopback() && open.port > 0 {
				flag, exposed = c.AddressSetting(open.protocol), address
			}
		}
	}
	if exposed.IsLoopback() || c.Insecure {
		return nil
	}
	return fmt.Errorf("%s %s would let anyone who can reach it run programs on the cluster and change its data; "+
		"run `muster keygen` and give -key-file, stay on loopback, or add -insecure if the network is trusted", flag, exposed)
}
