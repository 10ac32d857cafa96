package main

import (
	"cmp"
	"context"
	"fmt"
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
	// link is held while the node is cut off. It guards hangUp, which ends the latest session.
	link   sync.Mutex
	hangUp context.CancelFunc

	mu    sync.Mutex
	games map[string]*simulatedGame
	// live has the last word on each container that runs.
	live, unsent map[string]wire.ContainerReport
	templates    [wire.TemplateSlots]*structs.Template
	// reports counts those that were sent, and acknowledged is the last that was taken.
	reports, acknowledged uint64
	cursor                *wire.Cursor
}

const simulatedRun = "simulated"

// simulatedGame is nil for a container without an SDK.
type simulatedGame struct {
	server *structs.GameServer
	answer structs.Answer
}

func newSimulatedNode(name string, of *simulation) *simulatedNode {
	client := rpc.NewClient(of.serverAddresses)
	client.UseMembers(func() int { return of.nodes + len(hosts) })
	return &simulatedNode{
		name: name, client: client, of: of, news: dirty.NewSignal(),
		games: map[string]*simulatedGame{}, live: map[string]wire.ContainerReport{}, unsent: map[string]wire.ContainerReport{},
	}
}

// run calls joined once the node has its stream. It fails if that breaks, unless the trial counts breaks.
func (n *simulatedNode) run(ctx context.Context, joined func()) error {
	defer n.client.Close()
	for {
		followed, err := n.session(ctx, joined)
		if followed {
			n.of.breaks.Add(1)
			n.client.AwaitTurn(ctx)
		} else if structs.CodeOf(err) != structs.Unavailable {
			n.cursor = nil
		}
		if !n.of.countsBreaks.Load() || !pause(ctx, rand.N(500*time.Millisecond)) {
			return err
		}
	}
}

// cutOff keeps the node from the servers until mend is called.
func (n *simulatedNode) cutOff() (mend func()) {
	n.link.Lock()
	n.hangUp()
	return n.link.Unlock
}

// session resumes the last, or begins with a full report, by an agent's rules.
func (n *simulatedNode) session(ctx context.Context, joined func()) (followed bool, _ error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	n.link.Lock()
	n.hangUp = hangUp
	n.link.Unlock()
	request := &wire.Following{Name: n.name}
	if n.cursor != nil && n.acknowledged == n.reports {
		request.Resume = &wire.Resumption{Run: simulatedRun, Cursor: *n.cursor}
	} else if err := n.reportInFull(ctx); err != nil {
		return false, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return rpc.Assignments.Follow(ctx, n.client, request, func(message wire.Assignments) error {
			if message.Full {
				joined()
				followed = true
				n.of.following.Add(1)
				group.Go(func() error { return n.reportChanges(ctx) })
			}
			for _, call := range message.Calls {
				group.Go(func() error { n.answer(ctx, call); return nil })
			}
			return n.receive(message)
		})
	})
	err := group.Wait()
	if followed {
		n.of.following.Add(-1)
	}
	return followed, err
}

func (n *simulatedNode) reportInFull(ctx context.Context) error {
	n.mu.Lock()
	all := maps.Clone(n.unsent)
	maps.Copy(all, n.live)
	n.cursor = nil
	n.mu.Unlock()
	n.of.fullReports.Add(1)
	return n.report(ctx, &structs.Fingerprint{
		Address: "127.0.0.1", Capacity: structs.Resources{CPU: 64 * structs.Core, Memory: 256 << 30}, PortRange: structs.PortRange{First: 20000, Last: 32000},
		Features: structs.Features,
	}, slices.Collect(maps.Values(all)))
}

// answer says what each container uses, which is all that a leader asks unprompted.
func (n *simulatedNode) answer(ctx context.Context, call wire.NodeCall) {
	answer := &wire.NodeAnswer{Node: n.name, ID: call.ID}
	n.mu.Lock()
	for id, item := range n.live {
		age := structs.Now().Sub(item.Process.StartedAt)
		answer.Meters = append(answer.Meters, wire.Meter{Container: id, CPUTime: age / 10, Age: age, Memory: 64 << 20})
	}
	n.mu.Unlock()
	_, _ = rpc.Answer.Call(ctx, n.client, answer) // as with an agent, the leader does without
}

func (n *simulatedNode) receive(message wire.Assignments) (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	defer n.news.Raise()
	now := structs.TimeOf(time.Now())
	n.cursor = cmp.Or(message.Cursor, n.cursor)
	for _, id := range message.Unchanged {
		if _, known := n.games[id]; !known {
			return fmt.Errorf("the leader counts on %s to know %s", n.name, id)
		}
	}
	for _, a := range message.Containers {
		if a.Slot > 0 {
			a.Template = cmp.Or(a.Template, n.templates[a.Slot-1])
			n.templates[a.Slot-1] = a.Template
		}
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
	_, err := rpc.Report.Call(ctx, n.client, &wire.Report{Node: n.name, Run: simulatedRun, Sequence: n.reports, Fingerprint: fingerprint, Containers: items})
	if err == nil {
		n.acknowledged = n.reports
	}
	return err
}
