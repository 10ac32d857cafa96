package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// A reload of the firewall removes the rule that limits a borrowed link's forwarding, and leaves routing rules.
// These come just before the main table's, so that the machine's own policies go first.
const allowPriority, denyPriority = 32764, 32765

// guardsOf lets a link's packets reach only the machine and its containers. The first rule is for a machine whose local table comes last, as with VRFs.
func guardsOf(link string, containers netip.Prefix) []netlink.Rule {
	base := *netlink.NewRule()
	// systemd-networkd removes the rules that it does not know, but for the kernel's.
	base.Family, base.IifName, base.Protocol, base.Priority = unix.AF_INET, link, unix.RTPROT_KERNEL, allowPriority
	local, inward, rest := base, base, base
	local.Table = unix.RT_TABLE_LOCAL
	inward.Table, inward.Dst = unix.RT_TABLE_MAIN, &net.IPNet{IP: containers.Addr().AsSlice(), Mask: net.CIDRMask(containers.Bits(), 32)}
	rest.Priority, rest.Type = denyPriority, unix.FR_ACT_BLACKHOLE
	return []netlink.Rule{local, inward, rest}
}

// guard adds the rules that these links lack, and removes those of any others. It leaves the ranges of other agents on the machine.
func guard(links []string, containers netip.Prefix) error {
	found, err := netlink.RuleList(unix.AF_INET)
	if err != nil {
		return fmt.Errorf("list the routing rules: %w; the kernel needs policy routing", err)
	}
	found = slices.DeleteFunc(found, func(r netlink.Rule) bool {
		return r.Protocol != unix.RTPROT_KERNEL || r.IifName == "" || r.Priority != allowPriority && r.Priority != denyPriority
	})
	for _, r := range slices.Backward(found) {
		if !slices.Contains(links, r.IifName) {
			err = errors.Join(err, unless(unix.ENOENT, netlink.RuleDel(&r)))
		}
	}
	for _, link := range links {
		for _, r := range guardsOf(link, containers) {
			isThere := slices.ContainsFunc(found, func(f netlink.Rule) bool {
				return f.IifName == link && f.Table == r.Table && f.Dst.String() == r.Dst.String()
			})
			if !isThere && err == nil {
				err = unless(unix.EEXIST, netlink.RuleAdd(&r))
			}
		}
	}
	return err
}

// unless is for what another keeper may have just done.
func unless(errno unix.Errno, err error) error {
	if errors.Is(err, errno) {
		return nil
	}
	return os.NewSyscallError("change a routing rule", err)
}
