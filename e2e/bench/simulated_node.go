package main

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// simulatedNode speaks the node protocol on a connection of its own. Its containers
// start at once, have no process, and answer offers by the keeper's rules.
type simulatedNode struct {
	name   string
	client *rpc.Client
	// of is told of each container that the node is given, and of each session.
	of   *simulation
	news dirty.Signal

	mu    sync.Mutex
	games map[string]*simulatedGame
	// live has the last word on each container that runs.
	live, unsent map[string]wire.ContainerReport
	reports      uint64
}

// simulatedGame is nil for a container without an SDK.
type simulatedGame struct {
	server *structs.GameServer
	answer structs.Answer
}

func newSimulatedNode(name string, of *simulation) *simulatedNode {
	return &simulatedNode{
		name: name, client: rpc.NewClient(serverAddresses), of: of, news: dirty.NewSignal(),
		games: map[string]*simulatedGame{}, live: map[string]wire.ContainerReport{}, unsent: map[string]wire.ContainerReport{},
	}
}

// run calls joined once the node has its stream. It fails if that breaks, unless the trial has caused an election.
func (n *simulatedNode) run(ctx context.Context, joined func()) error {
	defer n.client.Close()
	for {
		err := n.session(ctx, joined)
		if !n.of.hasElected.Load() || !pause(ctx, rand.N(500*time.Millisecond)) {
			return err
		}
	}
}

// session begins with a full report, as an agent's does.
func (n *simulatedNode) session(ctx context.Context, joined func()) error {
	fingerprint := &structs.Fingerprint{
		Address: "127.0.0.1", Capacity: structs.Resources{CPU: 64 * structs.Core, Memory: 256 << 30}, PortRange: structs.PortRange{First: 20000, Last: 32000},
	}
	n.mu.Lock()
	all := maps.Clone(n.unsent)
	maps.Copy(all, n.live)
	n.mu.Unlock()
	if err := n.report(ctx, fingerprint, slices.Collect(maps.Values(all))); err != nil {
		return err
	}
	following := sync.OnceFunc(func() { n.of.following.Add(1) })
	defer func() {
		following()
		n.of.following.Add(-1)
	}()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return rpc.Assignments.Follow(ctx, n.client, &structs.Named{Name: n.name}, func(message wire.Assignments) error {
			if message.Full {
				joined()
				following()
			}
			return n.receive(message)
		})
	})
	group.Go(func() error { return n.reportChanges(ctx) })
	return group.Wait()
}

func (n *simulatedNode) receive(message wire.Assignments) (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	defer n.news.Raise()
	now := structs.TimeOf(time.Now())
	for _, a := range message.Containers {
		c := a.Container
		item := wire.ContainerReport{ID: c.ID, Process: structs.Process{PID: 1, StartedAt: now}}
		game, known := n.games[c.ID]
		last, runs := n.live[c.ID]
		if c.Ended() || known && game == nil && runs && c.Stop == nil {
			continue
		} else if runs {
			item.Process.StartedAt = last.Process.StartedAt
		}
		if !known {
			if a.Template.SDK != "" {
				game = &simulatedGame{server: a.Template.GameServer(c.Identity, "")}
				game.server.Process = item.Process
			}
			n.games[c.ID] = game
			n.of.placed.Add(1)
			n.of.progressed.Raise()
		}
		if game != nil {
			if game.server, err = game.server.Updated(now, func(g *structs.GameServer, now structs.Time) error {
				game.answer = g.Obey(c.Orders(), game.answer, now)
				return nil
			}); err != nil {
				return err
			}
			item.Process, item.Conditions = game.server.Process, game.server.PlainConditions()
			item.Process.GameStatus = game.server.Status(game.answer)
		}
		if n.live[c.ID] = item; c.Stop != nil {
			item.Process.Exit = &structs.Exit{}
			delete(n.live, c.ID)
		}
		n.unsent[c.ID] = item
	}
	return nil
}

// reportChanges keeps one report in flight, as an agent does.
func (n *simulatedNode) reportChanges(ctx context.Context) error {
	for {
		select {
		case <-n.news:
		case <-ctx.Done():
			return nil
		}
		n.mu.Lock()
		items := slices.Collect(maps.Values(n.unsent))
		clear(n.unsent)
		n.mu.Unlock()
		for batch := range slices.Chunk(items, wire.MaxReportItems) {
			if err := n.report(ctx, nil, batch); err != nil {
				return err
			}
		}
	}
}

func (n *simulatedNode) report(ctx context.Context, fingerprint *structs.Fingerprint, items []wire.ContainerReport) error {
	n.reports++
	_, err := rpc.Report.Call(ctx, n.client, &wire.Report{Node: n.name, Run: "simulated", Sequence: n.reports, Fingerprint: fingerprint, Containers: items})
	return err
}
