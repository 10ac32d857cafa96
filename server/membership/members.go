// Package membership is the leader's work on who is in the cluster: it records what gossip says, enrols and
// removes nodes, raises the format version, and judges whether the servers can spare one of their own.
package membership

import (
	"context"
	"slices"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
)

const (
	// membersPause gathers a burst of changes into one pass.
	membersPause = 20 * time.Millisecond
	// membersEvery is how often a pass is made without an event, to catch what
	// only time changes and entries that a caller has removed.
	membersEvery = 5 * time.Second
	// gossipGrace is how long a new leader's gossip has to meet the recorded members.
	gossipGrace     = 15 * time.Second
	membersPerEntry = 256
)

// Gossip is the agent's view of the other agents.
type Gossip interface {
	consensus.Membership
	// ForceLeave declares a failed member gone.
	ForceLeave(name string) error
	// AnnounceLead tells every agent that this server has begun to lead.
	AnnounceLead() error
}

// Leader is what a server does about members in one term.
type Leader struct {
	*consensus.Term
	Gossip Gossip
	// Keys is nil on an open cluster.
	Keys *keys.Identity
	// Client reaches the other servers.
	Client *rpc.Client

	// heard is what gossip said in the last full pass, by folded name. It stands until heardUntil is closed.
	heard      map[string]structs.Member
	heardUntil <-chan struct{}
	// changed names the nodes whose records have changed.
	woken   dirty.Signal
	changed *dirty.Set
}

// NewLeader returns one that has yet to Record.
func NewLeader(term *consensus.Term, gossip Gossip, identity *keys.Identity, client *rpc.Client) *Leader {
	woken := dirty.NewSignal()
	return &Leader{Term: term, Gossip: gossip, Keys: identity, Client: client, woken: woken, changed: dirty.NewSet(woken)}
}

// Observe takes in changes of the state.
func (l *Leader) Observe(changes []fsm.Change) {
	for _, change := range changes {
		switch c := change.(type) {
		case fsm.RowChange[structs.Node]:
			l.changed.Add(structs.Fold(c.Row().Node))
		case fsm.RowChange[structs.Enrolment]:
			l.changed.Add(structs.Fold(c.Row().Member.Name))
		}
	}
}

// Run keeps the catalog, the format version and the voters in step with gossip. A change
// of the catalog, which may come with each registration, costs only a look at its own node.
func (l *Leader) Run() {
	autopilot := l.StartAutopilot()
	defer autopilot.Stop()
	ticker := time.NewTicker(membersEvery)
	defer ticker.Stop()
	for full := true; rpc.Sleep(l.Ctx, membersPause); {
		record := l.recordChanged
		if full {
			record = l.Record
		}
		if full = l.Failed("record the members", record()); full {
			continue
		}
		l.Failed("change the voters", autopilot.Sync())
		select {
		case <-l.woken:
		case <-l.heardUntil:
			full = true
		case <-ticker.C:
			full = true
		case <-l.Ctx.Done():
		}
	}
}

// Record brings all members, and then the format version, up to date.
func (l *Leader) Record() error {
	l.heardUntil = l.Gossip.Changed()
	members := l.Gossip.Members()
	l.heard = make(map[string]structs.Member, len(members))
	for _, m := range members {
		l.heard[structs.Fold(m.Name)] = m
	}
	if members = l.verified(members); time.Since(l.Since) > gossipGrace {
		members = append(members, unheardOf(l.FSM.State(), members, l.Now())...)
	}
	return l.record(members)
}

func (l *Leader) recordChanged() error {
	var members []structs.Member
	for _, name := range l.changed.Take() {
		if m, ok := l.heard[name]; ok {
			members = append(members, m)
		}
	}
	select {
	case <-l.heardUntil: // what was heard may be out of date, and would undo a force-leave
		return l.Record()
	default:
		return l.record(l.verified(members))
	}
}

func (l *Leader) verified(members []structs.Member) []structs.Member {
	if state := l.FSM.State(); l.Keys == nil {
		return slices.DeleteFunc(members, func(m structs.Member) bool { return state.Enrolment(m.Name).Removed() })
	}
	return verifiedMembers(l.FSM.State(), l.Peers(), members)
}

func (l *Leader) record(members []structs.Member) error {
	for batch := range slices.Chunk(slices.DeleteFunc(members, l.FSM.State().Shows), membersPerEntry) {
		if _, err := consensus.Decide(l.Ctx, l.Term, fsm.RecordMembers, &batch); err != nil {
			return err
		}
	}
	return l.raiseFormat()
}

// unheardOf returns the recorded members that gossip does not know. Gossip forgets
// failed members when it restarts, so they count as failed and not as gone.
func unheardOf(state *fsm.State, gossiped []structs.Member, now structs.Time) []structs.Member {
	heard := make(map[string]bool, len(gossiped))
	for _, m := range gossiped {
		heard[structs.Fold(m.Name)] = true
	}
	var missing []structs.Member
	for _, recorded := range state.Members() {
		if heard[structs.Fold(recorded.Name)] {
			continue
		}
		m, worker := *recorded, state.Worker(recorded.Name)
		inTouch := worker != nil && worker.SilentSince == 0
		if m.Status = structs.MemberFailed; recorded.Status == structs.MemberFailed && !inTouch && now.Sub(m.Since) > structs.ReapAfter {
			m.Status = structs.MemberGone
		}
		missing = append(missing, m)
	}
	return missing
}

// ForgetMember removes a failed member for good, and with it gives up on its containers.
func (l *Leader) ForgetMember(ctx context.Context, node *structs.Named) (structs.None, error) {
	var names []string
	for _, m := range l.Gossip.Members() {
		names = append(names, m.Name)
		switch {
		case structs.Fold(m.Name) != structs.Fold(node.Name):
		case m.Status == structs.MemberAlive:
			return structs.None{}, structs.Errorf(structs.Conflict, "node %q is alive; run `muster leave` on it, or stop its agent first", m.Name)
		default:
			return structs.None{}, l.forget(ctx, m.Name)
		}
	}
	if l.FSM.State().Member(node.Name) == nil {
		return structs.None{}, structs.Errorf(structs.NotFound,
			"there is no member %q; `muster members` lists them.%s", node.Name, structs.DidYouMean(node.Name, names))
	}
	return structs.None{}, l.forget(ctx, node.Name)
}

func (l *Leader) forget(ctx context.Context, name string) error {
	if _, err := consensus.Decide(ctx, l.Term, fsm.Depart, &structs.Named{Name: name}); err != nil {
		return err
	}
	if err := l.Gossip.ForceLeave(name); err != nil {
		return err
	}
	_, err := consensus.Decide(ctx, l.Term, fsm.RecordMembers, &[]structs.Member{{Name: name, Status: structs.MemberGone}})
	return err
}

// verifiedMembers returns as much of gossip as can be trusted on a keyed cluster, where any
// node can say anything there of any other. Who a member is comes from its enrolment,
// and gossip tells only whether it is up. It has left only if it said so itself.
func verifiedMembers(state *fsm.State, peers []structs.Peer, gossiped []structs.Member) []structs.Member {
	var members []structs.Member
	for _, heard := range gossiped {
		e, recorded := state.Enrolment(heard.Name), state.Member(heard.Name)
		var m structs.Member
		switch {
		case e.Removed():
			continue
		case e != nil:
			m = e.Member
		case recorded != nil:
			m = *recorded
		case heard.Server != nil && slices.ContainsFunc(peers, func(p structs.Peer) bool { return p.ID == heard.ID }):
			m = heard // it formed the cluster, before it could enrol
		default:
			continue
		}
		namesake := heard.Status == structs.MemberAlive && heard.ID != m.ID
		rumoured := heard.Status == structs.MemberGone && recorded != nil && (e == nil || !e.Leaving)
		if m.Status = heard.Status; namesake || rumoured {
			m.Status = structs.MemberFailed
		}
		members = append(members, m)
	}
	return members
}

// raiseFormat moves the cluster to the newest format that all of its servers know, failed ones included.
func (l *Leader) raiseFormat() error {
	state, format := l.FSM.State(), fsm.FormatVersion
	if state.Format() == format {
		return nil
	}
	servers := state.Servers()
	for _, m := range servers {
		format = min(format, m.Server.Format)
	}
	for _, peer := range l.Peers() {
		if !slices.ContainsFunc(servers, func(m *structs.Member) bool { return m.ID == peer.ID }) {
			return nil // its build is unknown
		}
	}
	if format <= state.Format() {
		return nil
	}
	_, err := consensus.Decide(l.Ctx, l.Term, fsm.Establish, &structs.Cluster{Format: format})
	return err
}
