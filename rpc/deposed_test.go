package rpc

import (
	"context"
	"log/slog"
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

func TestACallThatCannotDoubtLeavesAFrozenLeaderAtAnAnnouncement(t *testing.T) {
	calls, announced := make(chan structs.CallID, 2), make(chan string, 1)
	successor, _ := serve(t, func(s *Server) {
		writes(calls, succeed)(s)
		ServerStatus.Bind(s, func(context.Context, *Request[structs.None]) (wire.ServerStatus, Meta, error) {
			return wire.ServerStatus{Leader: "another"}, Meta{}, nil
		})
	})
	frozen, _ := serve(t, writes(calls, func(ctx context.Context) error {
		announced <- successor
		<-ctx.Done()
		return ctx.Err()
	}))
	client := clientOf(t, frozen, successor)
	go client.FollowLeaders(t.Context(), announced, slog.New(slog.DiscardHandler))
	if _, err := KVApply.Call(WithTimeout(t.Context(), time.Hour), client, &someWrite); err != nil || len(calls) != 2 {
		t.Errorf("Call = %v, after %d tries", err, len(calls))
	}
}

func TestAFalseAnnouncementOfALeaderBreaksNoCall(t *testing.T) {
	calls, announced, checked := make(chan structs.CallID, 8), make(chan string), make(chan struct{})
	leader, _ := serve(t, writes(calls, func(context.Context) error { <-checked; return nil }))
	follower, _ := serve(t, func(s *Server) {
		writes(calls, succeed)(s)
		ServerStatus.Bind(s, func(context.Context, *Request[structs.None]) (wire.ServerStatus, Meta, error) {
			return wire.ServerStatus{Leader: leader}, Meta{}, nil
		})
	})
	stranger, _ := serve(t, func(s *Server) {
		ServerStatus.Bind(s, func(context.Context, *Request[structs.None]) (wire.ServerStatus, Meta, error) {
			return wire.ServerStatus{Leader: "stranger"}, Meta{}, nil
		})
	})
	client := clientOf(t, leader, follower)
	go client.FollowLeaders(t.Context(), announced, slog.New(slog.DiscardHandler))
	go func() {
		defer close(checked)
		<-calls
		for _, address := range []string{follower, stranger, leader} { // each is taken once the last has been acted on
			announced <- address
		}
	}()
	if _, err := KVApply.Call(WithTimeout(t.Context(), time.Hour), client, &someWrite); err != nil || len(calls) != 0 {
		t.Errorf("Call = %v, after %d more tries", err, len(calls))
	}
}
