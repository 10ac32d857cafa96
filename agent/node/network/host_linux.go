package network

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/internal/proc"
)

// repairInterval is how long a reload of the firewall can keep the ports closed.
const repairInterval = time.Second

// Host is the machine's side of one keeper's private networks. Its calls wait for the kernel, and may be made at once.
type Host struct {
	// family starts the names of the tables of all the keepers of a node. Each ends in its keeper's pid and start time.
	family string
	table  table
	log    *slog.Logger

	mu       sync.Mutex
	networks []*Network
	borrowed []string
	// repairs runs while there are networks, as the table exists only then.
	repairs *time.Timer
	// failure is the last that was logged.
	failure string
}

// NewHost touches nothing yet.
func NewHost(family string, log *slog.Logger) *Host {
	stat, _ := proc.ReadStat(os.Getpid()) // a keeper without /proc starts nothing
	return &Host{family: family, log: log, table: newTable(fmt.Sprintf("%s-%d-%d", family, os.Getpid(), stat.Ticks))}
}

// Connect gives a network its address, its rules and its ports. Disconnect follows even if it fails.
func (h *Host) Connect(n *Network) error {
	err := n.addLink()
	if err == nil {
		err = n.Do(func() error {
			if err := n.confine(); err != nil {
				return fmt.Errorf("add its rules: %w; the kernel needs nftables with NAT", err)
			}
			return cmp.Or(n.configureInner(), n.startRelay())
		})
	}
	first := false
	if err == nil {
		first, err = h.add(n)
	}
	if err == nil && first { // a ruleset that was saved before a reboot has tables
		err = h.RemoveAbandoned()
	}
	if err != nil {
		return fmt.Errorf("connect its private network: %w", err)
	}
	return nil
}

// Resume takes over a network from a keeper that has died.
func (h *Host) Resume(n *Network) error {
	if err := n.Do(n.findAddress); err != nil {
		return err
	}
	_, err := h.add(n)
	return errors.Join(err, n.Do(n.startRelay), n.RedirectFlows())
}

func (h *Host) add(n *Network) (first bool, _ error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.networks = append(h.networks, n)
	if len(h.networks) == 1 {
		h.repairs = time.AfterFunc(repairInterval, h.repair)
		return true, h.write(true)
	}
	if h.table.add(n) != nil { // the firewall has just been reloaded
		return false, h.rewrite()
	}
	return false, nil
}

// write has the rules in place before it turns forwarding on.
func (h *Host) write(fresh bool) error {
	h.borrowed = linksToBorrow()
	if err := h.table.write(h.networks, h.borrowed, fresh); err != nil {
		return fmt.Errorf("write the table %s: %w", h.table.Name, err)
	}
	return errors.Join(h.allowForwarding(), h.table.openDocker())
}

// rewrite follows a spell in which the ports may have been closed.
func (h *Host) rewrite() error { return cmp.Or(h.write(false), forgetMisled(h.networks...)) }

func (h *Host) allowForwarding() error {
	for _, n := range h.networks {
		if name := linkName(n.address); forwardingOf(name) == "0" { // somebody has cleared ip_forward
			_ = setLinkOption(name, "forwarding", "1") // it may have just gone
		}
	}
	if err := guard(h.borrowed, h.networks[0].spec.Node.Range); err != nil {
		return err
	}
	return setForwarding(h.borrowed, borrowedMark)
}

func (h *Host) repair() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.networks) == 0 {
		return
	}
	defer h.repairs.Reset(repairInterval)
	var err error
	if slices.Equal(h.borrowed, linksToBorrow()) && h.table.isIntact(h.networks, h.borrowed) {
		err = errors.Join(h.allowForwarding(), h.table.openDocker())
	} else if err = cmp.Or(h.rewrite(), h.RemoveAbandoned()); err == nil {
		h.log.Warn("the machine's firewall or links have changed, so the containers' ports are mapped anew", "table", h.table.Name)
	}
	if failure := fmt.Sprint(err); failure != h.failure {
		if h.failure = failure; err != nil {
			h.log.Error("the containers' ports may be closed", "error", err)
		}
	}
}

// Disconnect removes all trace of a network.
func (h *Host) Disconnect(n *Network) error {
	defer n.namespace.Close()
	n.relay.close()
	unlinked := n.removeLink()
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.Index(h.networks, n)
	if i < 0 { // its link may have kept the last to go from turning forwarding off
		return errors.Join(unlinked, returnLinks())
	}
	var err error
	if h.networks = slices.Delete(h.networks, i, i+1); len(h.networks) == 0 {
		h.repairs.Stop()
		err = errors.Join(returnLinks(), h.table.delete())
	} else if h.table.remove(n) != nil {
		err = h.rewrite()
	}
	return errors.Join(unlinked, err, forgetFlowsOf(n))
}

// RemoveAbandoned removes the tables of the node's dead keepers. It follows Resume for each container that they have left.
func (h *Host) RemoveAbandoned() error {
	tables, err := newConn().ListTablesOfFamily(nftables.TableFamilyIPv4)
	for _, found := range tables {
		var (
			pid   int
			ticks uint64
		)
		owner, isFamily := strings.CutPrefix(found.Name, h.family+"-")
		if _, malformed := fmt.Sscanf(owner, "%d-%d", &pid, &ticks); isFamily && malformed == nil && !proc.IsRunning(pid, ticks) {
			err = errors.Join(err, returnLinks(), newTable(found.Name).delete())
		}
	}
	return err
}

// flowFilter picks tracked flows. A UDP flow keeps the translation that its first packet got, or the lack of
// one, for as long as packets come. So a player who kept sending would never reach the port's next holder.
type flowFilter func(*netlink.ConntrackFlow) bool

func (f flowFilter) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	return flow.Forward.Protocol == unix.IPPROTO_UDP && f(flow)
}

func (f flowFilter) forget(networks ...*Network) error {
	hasUDP := func(n *Network) bool {
		return slices.ContainsFunc(n.spec.Mappings, func(m Mapping) bool { return m.UDP })
	}
	if !slices.ContainsFunc(networks, hasUDP) { // to list the flows takes milliseconds
		return nil
	}
	_, err := netlink.ConntrackDeleteFilters(netlink.ConntrackTable, unix.AF_INET, f)
	return err
}

// RedirectFlows follows Connect, and brings the callers that were sending to its UDP ports already. It takes milliseconds, which a start need not wait.
func (n *Network) RedirectFlows() error { return forgetMisled(n) }

// forgetMisled is for flows that began before a port was mapped, or that lead to an earlier holder.
func forgetMisled(networks ...*Network) error {
	return flowFilter(func(flow *netlink.ConntrackFlow) bool {
		there, back := flow.Forward, flow.Reverse
		untranslated := there.DstIP.Equal(back.SrcIP) && there.SrcIP.Equal(back.DstIP)
		answerer, _ := netip.AddrFromSlice(back.SrcIP.To4())
		return slices.ContainsFunc(networks, func(n *Network) bool {
			misled := untranslated || n.spec.Node.Range.Contains(answerer) && answerer != n.address
			return misled && n.spec.mapsUDP(int(there.DstPort)) || untranslated && there.SrcIP.Equal(n.address.AsSlice())
		})
	}).forget(networks...)
}

func forgetFlowsOf(n *Network) error {
	return flowFilter(func(flow *netlink.ConntrackFlow) bool {
		return flow.Reverse.SrcIP.Equal(n.address.AsSlice()) || flow.Forward.SrcIP.Equal(n.address.AsSlice())
	}).forget(n)
}
