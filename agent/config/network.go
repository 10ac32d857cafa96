package config

import (
	"errors"
	"flag"
	"fmt"
	"net/netip"
)

const maxBlockedRanges = 32

// linkLocal is where clouds serve a machine's credentials.
var linkLocal = netip.MustParsePrefix("169.254.0.0/16")

// PrivateNetworks are the settings of the containers that have one.
type PrivateNetworks struct {
	NetworkRange netip.Prefix
	Blocked      []netip.Prefix
}

func (p *PrivateNetworks) declareNetworks(fs *flag.FlagSet) {
	p.NetworkRange, p.Blocked = netip.MustParsePrefix("10.199.0.0/16"), []netip.Prefix{linkLocal}
	fs.Func("network-range", fmt.Sprintf("the `addresses` of private networks, which may be the same on every node (default %s)", p.NetworkRange), into(&p.NetworkRange, parseNetworkRange))
	fs.Func("network-block", fmt.Sprintf("`addresses` that private networks cannot reach, beside %s; may be repeated. none lifts those before it", linkLocal), p.block)
}

func parseNetworkRange(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if err != nil || !prefix.Addr().Is4() || !prefix.Addr().IsGlobalUnicast() || prefix.Bits() < 8 || prefix.Bits() > 30 || prefix.Addr().As4()[0] >= 240 {
		return prefix, errors.New("write an IPv4 range from /8 to /30 that the machine does not use, such as 10.199.0.0/16")
	}
	return prefix.Masked(), nil
}

func (p *PrivateNetworks) block(text string) error {
	switch prefix, err := netip.ParsePrefix(text); {
	case text == "none":
		p.Blocked = nil
	case err != nil || !prefix.Addr().Is4():
		return errors.New("write an IPv4 range, such as 10.0.0.0/8 or 192.0.2.7/32, or none")
	case len(p.Blocked) == maxBlockedRanges:
		return fmt.Errorf("the limit is %d ranges; merge some", maxBlockedRanges)
	default:
		p.Blocked = append(p.Blocked, prefix.Masked())
	}
	return nil
}
