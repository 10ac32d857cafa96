package gossip

import (
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/hashicorp/serf/serf"

	"github.com/muster-cluster/muster/structs"
)

// namesakeTimeout is how long an agent with this one's name has to show that it is running.
const namesakeTimeout = 500 * time.Millisecond

// Refusal is a reason not to join that trying again will not cure.
type Refusal struct{ reason string }

func (r *Refusal) Error() string { return r.reason }

// mergeDelegate keeps out the members that do not belong in this agent's pool.
type mergeDelegate struct{ *Pool }

// NotifyMerge implements serf.MergeDelegate. It runs under memberlist's lock.
func (d mergeDelegate) NotifyMerge(members []*serf.Member) error {
	for _, m := range members {
		if m.Name == d.cfg.Self.Name && addressOf(m) != d.address() {
			d.misplaced.Raise()
		}
		if reason := d.whyNot(m); reason != "" && m.Status != serf.StatusLeft {
			refusal := &Refusal{reason}
			d.refusal.Store(refusal)
			return refusal
		}
	}
	return nil
}

func (d mergeDelegate) whyNot(m *serf.Member) string {
	self, address := d.cfg.Self, addressOf(m)
	d.mu.Lock()
	namesake := d.spelling[structs.Fold(m.Name)]
	d.mu.Unlock()
	switch dc := m.Tags["dc"]; {
	case dc != self.Datacenter:
		return fmt.Sprintf("node %q at %s is in datacenter %q, and this agent is in %q; give both the same -datacenter", m.Name, address, dc, self.Datacenter)
	case structs.Fold(m.Name) == structs.Fold(self.Name):
		// The pool remembers this node's old address after a move, so only an answer shows a rival.
		if address != d.address() && answers(address) {
			return fmt.Sprintf("the node name %q is taken by the running agent at %s; start this one with another -node", m.Name, address)
		}
	case namesake != "" && namesake != m.Name && answers(address):
		return fmt.Sprintf("node %q at %s differs from the live node %q only in case; start it with another -node", m.Name, address, namesake)
	}
	return ""
}

func addressOf(m *serf.Member) string {
	return net.JoinHostPort(m.Addr.String(), strconv.Itoa(int(m.Port)))
}

func (p *Pool) address() string {
	return net.JoinHostPort(p.cfg.Self.Address, strconv.Itoa(int(p.cfg.Bind.Port())))
}

func answers(address string) bool {
	conn, err := net.DialTimeout("tcp", address, namesakeTimeout)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
