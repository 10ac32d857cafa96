package server

import (
	"context"
	"slices"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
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

// trackMembers keeps the catalog, the format version and the voters in step with gossip.
func (l *leadership) trackMembers() {
	voters := startVoters(l)
	defer voters.stop()
	ticker := time.NewTicker(membersEvery)
	defer ticker.Stop()
	for rpc.Sleep(l.ctx, membersPause) {
		gossiped := l.cfg.Membership.Changed()
		nodeChanged, done := l.fsm.Watch(fsm.AllNodes)
		enrolled, doneToo := l.fsm.Watch(fsm.AllEnrolments)
		if !l.failed("record the members", l.recordMembers()) && !l.failed("raise the format version", l.raiseFormat()) {
			l.failed("change the voters", voters.sync())
			select {
			case <-gossiped:
			case <-nodeChanged:
			case <-enrolled:
			case <-ticker.C:
			case <-l.ctx.Done():
			}
		}
		done()
		doneToo()
	}
}

func (l *leadership) recordMembers() error {
	state := l.fsm.State()
	members := l.cfg.Membership.Members()
	if l.cfg.Keys != nil {
		members = verifiedMembers(state, l.peers(), members)
	}
	if time.Since(l.since) > gossipGrace {
		members = append(members, unheardOf(state, members)...)
	}
	for batch := range slices.Chunk(slices.DeleteFunc(members, state.Shows), membersPerEntry) {
		if _, err := decide(l.ctx, l, fsm.RecordMembers, &batch); err != nil {
			return err
		}
	}
	return nil
}

// unheardOf returns the recorded members that gossip does not know. Gossip forgets
// failed members when it restarts, so they count as failed and not as gone.
func unheardOf(state *fsm.State, gossiped []structs.Member) []structs.Member {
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
		if m.Status = structs.MemberFailed; recorded.Status == structs.MemberFailed && !inTouch && now().Sub(m.Since) > structs.ReapAfter {
			m.Status = structs.MemberGone
		}
		missing = append(missing, m)
	}
	return missing
}

// forgetMember removes a failed member for good, and with it gives up on its containers.
func (l *leadership) forgetMember(ctx context.Context, node *structs.Named) (structs.None, error) {
	var names []string
	for _, m := range l.cfg.Membership.Members() {
		names = append(names, m.Name)
		switch {
		case structs.Fold(m.Name) != structs.Fold(node.Name):
		case m.Status == structs.MemberAlive:
			return structs.None{}, structs.Errorf(structs.Conflict, "node %q is alive; run `muster leave` on it, or stop its agent first", m.Name)
		default:
			return structs.None{}, l.forget(ctx, m.Name)
		}
	}
	if l.fsm.State().Member(node.Name) == nil {
		return structs.None{}, structs.Errorf(structs.NotFound,
			"there is no member %q; `muster members` lists them.%s", node.Name, structs.DidYouMean(node.Name, names))
	}
	return structs.None{}, l.forget(ctx, node.Name)
}

func (l *leadership) forget(ctx context.Context, name string) error {
	if _, err := decide(ctx, l, fsm.Depart, &structs.Named{Name: name}); err != nil {
		return err
	}
	if err := l.cfg.Membership.ForceLeave(name); err != nil {
		return err
	}
	_, err := decide(ctx, l, fsm.RecordMembers, &[]structs.Member{{Name: name, Status: structs.MemberGone}})
	return err
}
