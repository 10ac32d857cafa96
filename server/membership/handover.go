package membership

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
)

const (
	// complaintLasts allows for a node that tries the leader again between two complaints.
	complaintLasts = 15 * time.Second
	// handOverEvery keeps the lead from going round and round when the nodes can reach no leader for long.
	handOverEvery = structs.Minute
)

// Complaints holds when each worker last told this server that it cannot reach the leader.
type Complaints struct {
	mu     sync.Mutex
	byNode map[string]time.Time
}

// Add notes a complaint.
func (c *Complaints) Add(node string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byNode == nil {
		c.byNode = map[string]time.Time{}
	}
	c.byNode[node] = time.Now()
}

// Recent forgets the complaints that are over, and returns the nodes of the others.
func (c *Complaints) Recent() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byNode, func(_ string, at time.Time) bool { return time.Since(at) > complaintLasts })
	return slices.Collect(maps.Keys(c.byNode))
}

// HandOverIfCutOff gives the lead to a follower while most clients can reach the followers and not this server.
func (l *Leader) HandOverIfCutOff() {
	for rpc.Sleep(l.Ctx, structs.ComplaintInterval.Std()) {
		state := l.FSM.State()
		if state.Format() < structs.Format2 || l.Now().Sub(state.Cluster().HandedOverAt).Std().Abs() < handOverEvery.Std() {
			continue
		}
		if successor := l.betterReached(state); successor != "" {
			l.Log.Warn("handing over, since most nodes reach the other servers and not this one", "to", successor)
			_, err := consensus.Decide(l.Ctx, l.Term, fsm.NoteHandOver, &structs.None{})
			if err == nil {
				_, err = l.TransferLeader(l.Ctx, &structs.Named{Name: successor})
			}
			l.Failed("hand over", err)
		}
	}
}

// betterReached returns the name of the follower that the most silent clients have reached, or "" if they are no majority.
// Servers do not count, since they reach the leader or there would be none.
func (l *Leader) betterReached(state *fsm.State) (successor string) {
	workers := state.Workers()
	if !slices.ContainsFunc(workers, func(w *structs.Worker) bool { return w.SilentSince != 0 }) {
		return ""
	}
	clients, silent := 0, map[string]bool{}
	for _, w := range workers {
		if m := state.Member(w.Node); m != nil && m.Server == nil && m.Status == structs.MemberAlive {
			if clients++; w.SilentSince != 0 {
				silent[w.Node] = true
			}
		}
	}
	if 2*len(silent) <= clients {
		return ""
	}
	most, complainers := 0, map[string]bool{}
	for _, server := range l.Health(l.Ctx) {
		if server.Leader || !server.Voter || !server.Healthy {
			continue
		}
		nodes, _ := rpc.Complaints.CallAt(l.Ctx, l.Client, server.Address, &structs.None{}) // one that fails has none
		nodes = slices.DeleteFunc(nodes, func(node string) bool { return !silent[node] })
		for _, node := range nodes {
			complainers[node] = true
		}
		if len(nodes) > most {
			most, successor = len(nodes), server.Name
		}
	}
	if 2*len(complainers) <= clients {
		return ""
	}
	return successor
}
