// Package gossip keeps an agent in the serf pool, and tells the rest of the agent
// who else is there.
package gossip

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/serf/serf"

	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
)

const (
	// reconnectEvery is how often a failed member is tried, which is how a partition heals.
	reconnectEvery = 5 * time.Second
	// reclaimAfter is how long a name stays with a dead member's address.
	reclaimAfter = time.Second
	// leaveLinger keeps a leaving agent up for a few rounds of gossip.
	leaveLinger = 400 * time.Millisecond
	dialTimeout = 3 * time.Second
	eventBuffer = 256
)

// Config describes an agent to the pool.
type Config struct {
	Self structs.Member
	// Version is that of the agent's build.
	Version string
	// Bind is where to listen. Self.Address, with the same port, is how others reach it.
	Bind netip.AddrPort
	// PeersFile remembers some members, so that a restarted agent needs no -join.
	PeersFile string
	// Keys is nil on an open cluster.
	Keys   *keys.Ring
	Logger *slog.Logger
}

// Pool is an agent's place in the gossip pool.
type Pool struct {
	cfg    Config
	log    *slog.Logger
	serf   *serf.Serf
	events chan serf.Event
	// refusal is why another agent's members were last turned away.
	refusal atomic.Pointer[Refusal]
	// misplaced is raised when another agent turns out to have this one at a former address.
	misplaced dirty.Signal
	// Only drainEvents sends to leaders.
	leaders chan string

	// ring and keyring are nil on an open cluster.
	ring    atomic.Pointer[keys.Ring]
	keyring *memberlist.Keyring

	mu      sync.Mutex
	changed chan struct{}
	// spelling holds each live member's name by its folded form.
	spelling map[string]string
}

// New starts gossiping, alone. Run must follow.
func New(cfg Config) (*Pool, error) {
	p := &Pool{
		cfg: cfg, log: cfg.Logger, events: make(chan serf.Event, eventBuffer),
		changed: make(chan struct{}), spelling: map[string]string{}, misplaced: dirty.NewSignal(), leaders: make(chan string, 1),
	}
	p.ring.Store(cfg.Keys)
	conf := serf.DefaultConfig()
	conf.NodeName, conf.Tags = cfg.Self.Name, p.ownTags()
	conf.EventCh, conf.Merge = p.events, mergeDelegate{p}
	conf.LogOutput, conf.Logger = nil, libraryLogger(cfg.Logger)
	conf.ReconnectInterval, conf.ReconnectTimeout = reconnectEvery, structs.ReapAfter.Std()
	conf.LeavePropagateDelay = leaveLinger
	conf.EnableNameConflictResolution = false // the loser would be shut down, and might be the one with containers

	list := conf.MemberlistConfig
	list.BindAddr, list.BindPort = cfg.Bind.Addr().String(), int(cfg.Bind.Port())
	list.AdvertiseAddr, list.AdvertisePort = cfg.Self.Address, int(cfg.Bind.Port())
	list.Logger, list.TCPTimeout, list.DeadNodeReclaimTime = conf.Logger, dialTimeout, reclaimAfter

	var err error
	if cfg.Keys != nil {
		if p.keyring, err = newKeyring(cfg.Keys); err != nil {
			return nil, err
		}
		list.Keyring = p.keyring
	}
	if list.Transport, err = newBoundedTransport(list); err == nil {
		p.serf, err = serf.Create(conf)
	}
	if err != nil {
		return nil, fmt.Errorf("start gossip on %s: %w", cfg.Bind, err)
	}
	hideKeyring(conf)
	return p, nil
}

// Run follows the pool until ctx ends. The others then see this agent fail, unless it has left.
func (p *Pool) Run(ctx context.Context) error {
	var parts sync.WaitGroup
	parts.Go(p.drainEvents)
	parts.Go(func() { p.reclaimName(ctx) })
	parts.Go(func() { p.keepPeers(ctx) })
	<-ctx.Done()
	err := p.serf.Shutdown()
	parts.Wait()
	return err
}

// drainEvents never blocks for long, since serf sends events with its lock held.
func (p *Pool) drainEvents() {
	for {
		select {
		case event := <-p.events:
			switch e := event.(type) {
			case serf.MemberEvent:
				p.note(e)
			case serf.UserEvent:
				p.noteLeader(e)
			}
		case <-p.serf.ShutdownCh():
			return
		}
	}
}

func (p *Pool) note(event serf.MemberEvent) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range event.Members {
		p.log.Info("gossip", "event", event.Type.String(), "member", m.Name, "address", m.Addr.String())
		if statusOf(m.Status) == structs.MemberAlive {
			p.spelling[structs.Fold(m.Name)] = m.Name
		} else if p.spelling[structs.Fold(m.Name)] == m.Name {
			delete(p.spelling, structs.Fold(m.Name))
		}
	}
	close(p.changed)
	p.changed = make(chan struct{})
}

// Changed returns a channel that is closed at the next change of the members.
func (p *Pool) Changed() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.changed
}

// Leave tells the others that this agent is gone for good.
func (p *Pool) Leave() error { return p.serf.Leave() }

// ForceLeave declares a failed member gone, and does nothing for any other.
func (p *Pool) ForceLeave(name string) error {
	for _, m := range p.serf.Members() {
		if structs.Fold(m.Name) == structs.Fold(name) && m.Status == serf.StatusFailed {
			return p.serf.RemoveFailedNode(m.Name)
		}
	}
	return nil
}

// Prune drops a member that has gone from every agent's list, where it would show as left.
func (p *Pool) Prune(name string) error {
	for _, m := range p.serf.Members() {
		if structs.Fold(m.Name) == structs.Fold(name) && m.Status == serf.StatusLeft {
			return p.serf.RemoveFailedNodePrune(m.Name)
		}
	}
	return nil
}

// Stats returns gossip's counts, by Consul's names.
func (p *Pool) Stats() map[string]string { return p.serf.Stats() }

// libraryLogger turns serf's and memberlist's lines, such as "[WARN] serf: text", into records.
func libraryLogger(logger *slog.Logger) *log.Logger { return log.New(lineWriter{logger}, "", 0) }

type lineWriter struct{ log *slog.Logger }

// The libraries' information is about members, which the pool logs itself.
var lineLevels = map[string]slog.Level{
	"[DEBUG]": slog.LevelDebug - 4, "[INFO]": slog.LevelDebug, "[WARN]": slog.LevelWarn, "[ERR]": slog.LevelError, "[ERROR]": slog.LevelError,
}

func (w lineWriter) Write(line []byte) (int, error) {
	tag, text, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	w.log.Log(context.Background(), lineLevels[tag], text)
	return len(line), nil
}
