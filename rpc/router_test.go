package rpc

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// These tests call a server in the same process, so that they can run on a virtual clock.
func localClient(bind func(*Server)) *Client {
	s, c := NewServer(), NewClient(func() []string { return []string{"self"} })
	bind(s)
	c.UseLocal("self", s)
	return c
}

func TestWriteWithoutALeaderSaysWhetherItMayTakeEffect(t *testing.T) {
	for _, uncertain := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			c := localClient(func(s *Server) {
				KVApply.Bind(s, func(context.Context, *Request[wire.KVOp]) (bool, Meta, error) {
					return false, Meta{}, &Redirect{Uncertain: uncertain && time.Since(start) == 0}
				})
			})
			_, err := KVApply.Call(t.Context(), c, &someWrite)
			if structs.CodeOf(err) != structs.Unavailable || strings.Contains(err.Error(), "may yet take effect") != uncertain ||
				time.Since(start).Round(time.Second) != holdTimeout {
				t.Errorf("uncertain %t: Call = %v after %s", uncertain, err, time.Since(start))
			}
		})
	}
}

func TestShedRetryDoesNotDenyTheFirstTry(t *testing.T) {
	for uncertain, want := range map[bool]structs.Code{false: structs.Overloaded, true: structs.Unavailable} {
		answers := []error{&Redirect{Uncertain: uncertain}, structs.Errorf(structs.Overloaded, "nothing was written")}
		c := localClient(func(s *Server) {
			KVApply.Bind(s, func(context.Context, *Request[wire.KVOp]) (bool, Meta, error) {
				defer func() { answers = answers[1:] }()
				return false, Meta{}, answers[0]
			})
		})
		if _, err := KVApply.Call(t.Context(), c, &someWrite); structs.CodeOf(err) != want {
			t.Errorf("uncertain %t: Call = %v, want an error of kind %s", uncertain, err, want)
		}
	}
}

func TestCallWithNoServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewClient(func() []string { return nil })
		if _, err := AppliedIndex.Call(t.Context(), c, nil); !strings.Contains(fmt.Sprint(err), "knows no server") {
			t.Errorf("Call = %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := AppliedIndex.Call(ctx, c, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Call with a deadline = %v", err)
		}
	})
}

func TestBlockedReadRidesOutEachElection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The first second of each minute has no leader.
		start := time.Now()
		c := localClient(func(s *Server) {
			KVRead.Bind(s, func(_ context.Context, req *Request[wire.KVQuery]) ([]*structs.KVEntry, Meta, error) {
				into := time.Since(start) % time.Minute
				if into < time.Second {
					return nil, Meta{}, &Redirect{}
				}
				if term := time.Minute - into; term < req.Options.Wait {
					time.Sleep(term)
					return nil, Meta{}, &Redirect{}
				}
				time.Sleep(req.Options.Wait)
				return nil, Meta{}, nil
			})
		})
		const wait = 150 * time.Second
		if _, _, err := KVRead.Call(t.Context(), c, nil, Options{After: 1, Wait: wait}); err != nil || time.Since(start) != wait {
			t.Errorf("Call = %v after %s", err, time.Since(start))
		}
	})
}

func TestBlockedReadGivesUpWithoutALeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, _, err := KVRead.Call(t.Context(), NewClient(func() []string { return nil }), nil, Options{After: 1})
		if structs.CodeOf(err) != structs.Unavailable || time.Since(start).Round(time.Second) != holdTimeout {
			t.Errorf("Call = %v after %s", err, time.Since(start))
		}
	})
}
