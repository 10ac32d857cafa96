package peering_test

import (
	"context"
	"testing"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/server/servertest"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

type cluster struct {
	*servertest.Server
	t       *testing.T
	reports uint64
}

func (c *cluster) state() *fsm.State { return c.Raft.FSM.State() }

func (c *cluster) await(what string, holds func(*fsm.State) bool) {
	c.t.Helper()
	for giveUp := time.Now().Add(time.Minute); !holds(c.state()); time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			c.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func commit[In, Out any](c *cluster, command *fsm.Command[In, Out], in In) {
	c.t.Helper()
	_, err := consensus.Propose(c.t.Context(), c.Raft, command, fsm.Header{}, &in)
	testutil.Must(c.t, err)
}

func peered(t *testing.T) (eu, us *cluster) {
	eu, us = &cluster{Server: servertest.Start(t), t: t}, &cluster{Server: servertest.Start(t), t: t}
	token, err := rpc.GenerateToken.Call(t.Context(), eu.Client, &wire.PeeringRequest{Name: "us"})
	testutil.Must(t, err)
	_, err = rpc.Establish.Call(t.Context(), us.Client, &wire.PeeringRequest{Name: "eu", Token: token})
	testutil.Must(t, err)
	return eu, us
}

// spill records that a key went to the peer us, in an attempt of the same name.
func (c *cluster) spill(key string, ttl structs.Duration, peeringID string) {
	commit(c, fsm.AddSpills, []structs.Spill{{Key: key, PeeringID: peeringID, Peer: "us", Attempt: key, TTL: ttl}})
}

func (c *cluster) report(r wire.Report) {
	c.reports++
	r.Node, r.Sequence = servertest.Node, c.reports
	commit(c, fsm.ApplyReport, r)
}

func (c *cluster) reportGame(g *structs.GameServer, answer structs.Answer) {
	item := wire.ContainerReport{ID: g.Identity.ID, Process: g.Process}
	item.Process.GameStatus = g.Status(answer)
	item.Conditions = item.Process.GameStatus.PlainConditions()
	c.report(wire.Report{Containers: []wire.ContainerReport{item}})
}

// grant gives a game server to an attempt of the peer eu, and plays its node. It returns what ends the match.
func (c *cluster) grant(attempt string) (end func()) {
	c.report(wire.Report{Fingerprint: &structs.Fingerprint{Capacity: structs.Resources{CPU: structs.Core, Memory: 1 << 40}, PortRange: structs.PortRange{First: 1, Last: 2}}})
	servertest.Run(c.t, func(ctx context.Context) error {
		_ = rpc.Assignments.Follow(ctx, c.Client, &wire.Following{Name: servertest.Node}, func(wire.Assignments) error { return nil }) // it ends with the test
		return nil
	})
	arena := wire.Submission{Specs: []structs.Spec{{Kind: structs.Fleet, Name: "arena", Template: structs.Template{Command: []string{"arena"}, SDK: structs.Agones}}}}
	testutil.Must(c.t, arena.Normalize())
	commit(c, fsm.Submit, arena)
	c.await("a container", func(s *fsm.State) bool { return len(s.LiveContainers("arena")) > 0 })
	placed := c.state().LiveContainers("arena")[0]
	g := c.state().TemplateOf(placed).GameServer(placed.Identity, "")
	var answer structs.Answer
	change := func(how func(*structs.GameServer, structs.Time)) {
		var err error
		g, err = g.Updated(structs.Now(), func(g *structs.GameServer, now structs.Time) error { how(g, now); return nil })
		testutil.Must(c.t, err)
		c.reportGame(g, answer)
	}
	change(func(g *structs.GameServer, now structs.Time) { g.Process.StartedAt = now; g.MarkReady(now) })

	claimed := make(chan error, 1)
	go func() {
		call := structs.PeerCall(c.state().Peering("eu").Remote.TrustDomain, attempt)
		_, err := rpc.Claim.Call(c.t.Context(), c.Client, &wire.ClaimRequest{Fleet: "arena", Call: call, Wait: structs.Minute})
		claimed <- err
	}()
	c.await("an offer", func(s *fsm.State) bool { return s.Container(placed.ID).Claim.Pending() != nil })
	change(func(g *structs.GameServer, now structs.Time) {
		answer = g.Obey(c.state().Container(placed.ID).Orders(), answer, now)
	})
	testutil.Must(c.t, <-claimed)
	return func() { change(func(g *structs.GameServer, _ structs.Time) { g.Process.Exit = &structs.Exit{} }) }
}

func isFree(key string) func(*fsm.State) bool {
	return func(s *fsm.State) bool { return s.Spill(key) == nil }
}

func TestTheSweepFreesAKeyOnlyOnceItsClaimHasEnded(t *testing.T) {
	t.Parallel()
	eu, us := peered(t)
	endMatch := us.grant("playing")
	eu.spill("playing", structs.Millisecond, eu.state().Peering("us").ID) // a game may extend its claim
	eu.spill("lost", structs.Hour, eu.state().Peering("us").ID)

	eu.await("the key that the peer never heard of", isFree("lost"))
	us.await("its refusal to be forgotten", isFree(":"+structs.PeerCall(us.state().Peering("eu").Remote.TrustDomain, "lost")))
	if isFree("playing")(eu.state()) {
		t.Fatal("the key of a match was freed")
	}
	endMatch()
	eu.await("the key of the match", isFree("playing"))
}

func TestTheSweepKeepsAKeyForItsTTLOnceThePeeringHasEnded(t *testing.T) {
	t.Parallel()
	eu := &cluster{Server: servertest.Start(t), t: t}
	eu.spill("long", structs.Hour, "gone")
	eu.spill("short", 100*structs.Millisecond, "gone")
	eu.await("the key with the short TTL", isFree("short"))
	if isFree("long")(eu.state()) {
		t.Fatal("a key was freed within its TTL")
	}
}
