package server

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

const (
	// complaintLasts allows for a node that tries the leader again between two complaints.
	complaintLasts = 15 * time.Second
	// handOverEvery keeps the lead from going round and round when the nodes can reach no leader for long.
	handOverEvery = structs.Minute
)

// complaints holds when each worker last told this server that it cannot reach the leader.
type complaints struct {
	mu     sync.Mutex
	byNode map[string]time.Time
}

// recent forgets the complaints that are over, and returns the nodes of the others.
func (c *complaints) recent() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byNode, func(_ string, at time.Time) bool { return time.Since(at) > complaintLasts })
	return slices.Collect(maps.Keys(c.byNode))
}

func (s *Server) bindComplaints() {
	c := &complaints{byNode: map[string]time.Time{}}
	rpc.Complain.Bind(s.handlers, func(_ context.Context, req *rpc.Request[structs.Named]) (structs.None, rpc.Meta, error) {
		if w := s.fsm.State().Worker(req.Body.Name); w != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.byNode[w.Node] = time.Now()
		}
		return structs.None{}, rpc.Meta{}, nil
	})
	rpc.Complaints.Bind(s.handlers, func(context.Context, *rpc.Request[structs.None]) ([]string, rpc.Meta, error) {
		return c.recent(), rpc.Meta{}, nil
	})
}

// handOverIfCutOff gives the lead to a follower while most clients can reach the followers and not this server.
func (l *leadership) handOverIfCutOff() {
	for rpc.Sleep(l.ctx, structs.ComplaintInterval.Std()) {
		state := l.fsm.State()
		if state.Format() < structs.Format2 || now().Sub(state.Cluster().HandedOverAt).Std().Abs() < handOverEvery.Std() {
			continue
		}
		if heir := l.betterReached(state); heir != "" {
			l.log.Warn("handing over, since most nodes reach the other servers and not this one", "to", heir)
			_, err := decide(l.ctx, l, fsm.NoteHandOver, &structs.None{})
			if err == nil {
				_, err = l.transferLeader(l.ctx, &structs.Named{Name: heir})
			}
			l.failed("hand over", err)
		}
	}
}

// betterReached returns the name of the follower that the most silent clients have reached, or "" if they are no majority.
// Servers do not count, since they reach the leader or there would be none.
func (l *leadership) betterReached(state *fsm.State) (heir string) {
	clients, silent := 0, map[string]bool{}
	for _, w := range state.Workers() {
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
	for _, server := range l.health(l.ctx) {
		if server.Leader || !server.Voter || !server.Healthy {
			continue
		}
		nodes, _ := rpc.Complaints.CallAt(l.ctx, l.cfg.Client, server.Address, &structs.None{}) // one that fails has none
		nodes = slices.DeleteFunc(nodes, func(node string) bool { return !silent[node] })
		for _, node := range nodes {
			complainers[node] = true
		}
		if len(nodes) > most {
			most, heir = len(nodes), server.Name
		}
	}
	if 2*len(complainers) <= clients {
		return ""
	}
	return heir
}
