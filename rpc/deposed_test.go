package rpc

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestACallLeavesAFrozenLeaderOnceAnotherLeads(t *testing.T) {
	calls := make(chan structs.CallID, 2)
	frozen, _ := serve(t, writes(calls, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }))
	successor, _ := serve(t, func(s *Server) {
		writes(calls, succeed)(s)
		ServerStatus.Bind(s, func(context.Context, *Request[structs.None]) (wire.ServerStatus, Meta, error) {
			return wire.ServerStatus{Leader: "another"}, Meta{}, nil
		})
	})
	ctx := WithTimeout(WithSource(t.Context(), "127.0.0.1:1"), time.Hour) // so that no timeout ends the first try
	if _, err := KVApply.Call(ctx, clientOf(t, frozen, successor), &someWrite); err != nil {
		t.Fatal(err)
	}
	if first, again := <-calls, <-calls; first != again {
		t.Errorf("call %v was sent again as %v", first, again)
	}
}

func TestASlowLeaderThatStillLeadsKeepsItsCalls(t *testing.T) {
	calls, asked := make(chan structs.CallID, 8), make(chan struct{}, 8)
	leader, _ := serve(t, writes(calls, func(context.Context) error {
		<-asked
		<-asked // the first answer has been acted on by now
		return nil
	}))
	follower, _ := serve(t, func(s *Server) {
		writes(calls, succeed)(s)
		ServerStatus.Bind(s, func(context.Context, *Request[structs.None]) (wire.ServerStatus, Meta, error) {
			asked <- struct{}{}
			return wire.ServerStatus{Leader: leader}, Meta{}, nil
		})
	})
	ctx := WithTimeout(WithSource(t.Context(), "127.0.0.1:1"), time.Hour)
	if _, err := KVApply.Call(ctx, clientOf(t, leader, follower), &someWrite); err != nil || len(calls) != 1 {
		t.Errorf("Call = %v, after %d tries", err, len(calls))
	}
}

// serveNaming starts a server that takes writes, and names as the leader the one at the address, or else itself.
func serveNaming(t *testing.T, leader string, calls chan<- structs.CallID, then func(context.Context) error) string {
	var self atomic.Value
	address, _ := serve(t, func(s *Server) {
		writes(calls, then)(s)
		ServerStatus.Bind(s, func(context.Context, *Request[structs.None]) (wire.ServerStatus, Meta, error) {
			return wire.ServerStatus{Leader: cmp.Or(leader, self.Load().(string))}, Meta{}, nil
		})
	})
	self.Store(address)
	return address
}

func TestOnlyATrueAnnouncementTakesACallFromASilentLeader(t *testing.T) {
	for name, c := range map[string]struct {
		oldAnswers, isServer bool
		names                string
		tries                int
	}{
		"it leads, and the old one is silent": {false, true, "", 2},
		"the old one answers":                 {true, true, "", 1},
		"it does not lead":                    {false, true, "another", 1},
		"it is none of the servers":           {false, false, "", 1},
	} {
		calls, begun, checked := make(chan structs.CallID, 8), make(chan struct{}), make(chan struct{})
		old, _ := serve(t, func(s *Server) {
			writes(calls, func(context.Context) error { close(begun); <-checked; return nil })(s)
			ServerStatus.Bind(s, func(ctx context.Context, _ *Request[structs.None]) (wire.ServerStatus, Meta, error) {
				if !c.oldAnswers {
					<-ctx.Done()
				}
				return wire.ServerStatus{}, Meta{}, ctx.Err()
			})
		})
		announcer := serveNaming(t, c.names, calls, succeed)
		client, announced := clientOf(t, old), make(chan string)
		if c.isServer {
			client = clientOf(t, old, announcer)
		}
		go client.FollowLeaders(t.Context(), announced, slog.New(slog.DiscardHandler))
		go func() {
			defer close(checked)
			<-begun
			announced <- announcer
			announced <- "" // taken once the first has been acted on
		}()
		if _, err := KVApply.Call(WithTimeout(t.Context(), time.Hour), client, &someWrite); err != nil || len(calls) != c.tries {
			t.Errorf("%s: Call = %v, after %d tries", name, err, len(calls))
		}
		<-checked
	}
}
