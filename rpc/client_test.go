package rpc

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// serve runs a server behind a Mux, with only the methods that bind gives it.
func serve(t *testing.T, bind func(*Server)) (address string, stop func()) {
	listener, s := testutil.Listen(t), NewServer()
	for _, m := range declared {
		s.handlers[m.Name()] = struct{}{}
	}
	bind(s)
	mux := NewMux(listener, listener.Addr(), nil)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, run := range []func() error{
		func() error { return mux.Serve(ctx) },
		func() error { return s.Serve(ctx, mux.Listener(ProtocolGRPC)) },
	} {
		running.Go(func() {
			if err := run(); err != nil {
				t.Error(err)
			}
		})
	}
	t.Cleanup(running.Wait)
	return listener.Addr().String(), stop
}

// hangingUp is the address of a server that drops each connection.
func hangingUp(t *testing.T) string {
	listener := testutil.Listen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

// clientOf returns a client that believes the first address to be the leader's.
func clientOf(t *testing.T, addresses ...string) *Client {
	c := NewClient(func() []string { return addresses })
	c.router.leader = addresses[0]
	t.Cleanup(c.Close)
	return c
}

var someWrite = wire.KVOp{Verb: wire.KVSet, Key: "a"}

// writes notes the call of each write, and then answers with then.
func writes(calls chan<- structs.CallID, then func(context.Context) error) func(*Server) {
	return func(s *Server) {
		KVApply.Bind(s, func(ctx context.Context, req *Request[wire.KVOp]) (bool, Meta, error) {
			calls <- *req.Call
			return true, Meta{}, then(ctx)
		})
	}
}

func succeed(context.Context) error { return nil }

func TestWriteFindsAndRemembersTheLeader(t *testing.T) {
	atLeader, atFollower := make(chan structs.CallID, 9), make(chan structs.CallID, 9)
	leader, _ := serve(t, writes(atLeader, succeed))
	follower, _ := serve(t, writes(atFollower, func(context.Context) error { return &Redirect{Leader: leader} }))
	servers := []string{hangingUp(t), follower}
	c := clientOf(t, servers...)
	for range 2 {
		if ok, err := KVApply.Call(t.Context(), c, &someWrite); !ok || err != nil {
			t.Fatalf("Call = %t, %v", ok, err)
		}
	}
	if len(atFollower) != 1 || len(atLeader) != 2 {
		t.Fatalf("the follower got %d calls and the leader %d, want 1 and 2", len(atFollower), len(atLeader))
	}
	if tried, first, second := <-atFollower, <-atLeader, <-atLeader; tried != first || second.Sequence != 1 || second.Floor != 1 {
		t.Errorf("the calls were %v, %v and %v", tried, first, second)
	}
	if servers[1] != follower {
		t.Errorf("the caller's list of servers became %q", servers)
	}
}

func TestWriteWhoseLeaderDiesIsSentAgainAsTheSameCall(t *testing.T) {
	calls, stops := make(chan structs.CallID, 9), make(chan func(), 1)
	dying, stop := serve(t, writes(calls, func(ctx context.Context) error {
		(<-stops)()
		<-ctx.Done()
		return &Redirect{Uncertain: true}
	}))
	stops <- stop
	next, _ := serve(t, writes(calls, succeed))
	if _, err := KVApply.Call(t.Context(), clientOf(t, dying, next), &someWrite); err != nil || len(calls) != 2 {
		t.Fatalf("Call = %v after %d tries", err, len(calls))
	}
	if first, second := <-calls, <-calls; first != second {
		t.Errorf("%v was sent again as %v", first, second)
	}
}

func TestWriteIsUncertainOnlyIfItMayHaveArrived(t *testing.T) {
	calls := make(chan structs.CallID, 1)
	slow, stop := serve(t, writes(calls, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }))
	go func() { <-calls; stop() }()
	for address, want := range map[string]bool{slow: true, hangingUp(t): false} {
		req := &Request[wire.KVOp]{Call: &structs.CallID{}, Body: &someWrite}
		err := attempt(t.Context(), clientOf(t, address), address, KVApply.method, true, req, &response[bool]{})
		if lost, ok := errors.AsType[*unreachable](err); !ok || lost.uncertain != want {
			t.Errorf("attempt = %#v, want it unreachable with uncertain %t", err, want)
		}
	}
}

func TestRefusalsKeepTheirKind(t *testing.T) {
	calls := make(chan structs.CallID, 9)
	address, _ := serve(t, writes(calls, func(context.Context) error { return structs.Errorf(structs.Denied, "no") }))
	c := clientOf(t, address)
	for want, op := range map[structs.Code]wire.KVOp{
		structs.Denied:   someWrite,
		structs.Invalid:  {Verb: wire.KVSet},
		structs.TooLarge: {Value: make([]byte, maxRequestBytes)},
	} {
		if _, err := KVApply.Call(t.Context(), c, &op); structs.CodeOf(err) != want {
			t.Errorf("Call = %v, want kind %s", err, want)
		}
	}
	if len(calls) != 1 {
		t.Errorf("the handler ran %d times, want once", len(calls))
	}
	if _, err := AppliedIndex.Call(t.Context(), c, nil); err == nil || !strings.Contains(err.Error(), "upgrade the servers") {
		t.Errorf("a method that the server lacks: %v", err)
	}
}

func TestReadCarriesOptionsAndMeta(t *testing.T) {
	address, _ := serve(t, func(s *Server) {
		KVRead.Bind(s, func(_ context.Context, req *Request[wire.KVQuery]) ([]*structs.KVEntry, Meta, error) {
			return []*structs.KVEntry{{Key: req.Body.Key}}, Meta{Index: req.Options.After + 1, LastContact: req.Options.Wait}, nil
		})
	})
	entries, meta, err := KVRead.Call(t.Context(), clientOf(t, address), &wire.KVQuery{Key: "a"}, Options{After: 7, Consistency: Stale})
	if err != nil || entries[0].Key != "a" || meta.Index != 8 || meta.LastContact.Round(time.Minute) != DefaultWait {
		t.Errorf("Call = %v, %+v, %v", entries, meta, err)
	}
}

func TestStreamIsRedirectedOnlyUntilItBegins(t *testing.T) {
	stream := func(end error, messages ...string) func(*Server) {
		return func(s *Server) {
			Assignments.Bind(s, func(_ context.Context, _ *Request[wire.Following], send func(wire.Assignments) error) error {
				for _, id := range messages {
					if err := send(wire.Assignments{Forgotten: []string{id}}); err != nil {
						return err
					}
				}
				return end
			})
		}
	}
	leader, _ := serve(t, stream(&Redirect{}, "a", "b"))
	follower, _ := serve(t, stream(&Redirect{Leader: leader}))
	c := clientOf(t, hangingUp(t), follower)
	var got []string
	err := Assignments.Follow(t.Context(), c, &wire.Following{}, func(a wire.Assignments) error {
		got = append(got, a.Forgotten...)
		return nil
	})
	if _, deposed := errors.AsType[*Redirect](err); !deposed || !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("Follow gave %q and then %v", got, err)
	}
	enough := errors.New("enough")
	if err := Assignments.Follow(t.Context(), c, &wire.Following{}, func(wire.Assignments) error { return enough }); !errors.Is(err, enough) {
		t.Errorf("Follow = %v, want the receiver's error", err)
	}
}

func TestMuxRoutesByTheFirstByte(t *testing.T) {
	listener := testutil.Listen(t)
	mux, served := NewMux(listener, listener.Addr(), nil), make(chan error)
	ctx, stop := context.WithCancel(t.Context())
	go func() { served <- mux.Serve(ctx) }()
	must := func(conn net.Conn, err error) net.Conn {
		testutil.Must(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	address := listener.Addr().String()
	mute := must(net.Dial("tcp", address)) // it must not hold up the others
	if _, err := must(Dial(ctx, address, '?', nil)).Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("after an unknown first byte, Read = %v", err)
	}
	out := must(Dial(ctx, address, ProtocolRaft, nil))
	if _, err := out.Write([]byte("vote")); err != nil {
		t.Fatal(err)
	}
	out.Close()
	if got, err := io.ReadAll(must(mux.Listener(ProtocolRaft).Accept())); string(got) != "vote" {
		t.Errorf("Raft read %q, %v", got, err)
	}
	if stop(); <-served != nil {
		t.Error("Serve failed")
	}
	if _, err := mute.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("after Serve ended, Read = %v", err)
	}
}

func TestFloorWaitsForTheOldestCall(t *testing.T) {
	c := newCalls()
	first, second := c.begin(), c.begin()
	if c.end(second); c.begin().Floor != first.Sequence {
		t.Error("the floor passed an open call")
	}
	if c.end(first); c.begin().Floor != 2 || len(c.done) != 0 {
		t.Errorf("the floor is %d, with %v done above it", c.floor, c.done)
	}
}
