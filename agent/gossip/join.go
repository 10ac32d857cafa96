package gossip

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/hashicorp/serf/serf"

	"github.com/muster-cluster/muster/internal/atomicfile"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

const (
	// DefaultPort is assumed for an address that has none.
	DefaultPort = 8301
	// firstRetry is short because agents that boot together miss each other by moments.
	firstRetry = 100 * time.Millisecond
)

// Join meets the agent at address, and through it all the others. The error is a
// *Refusal if that agent's pool is not one that this agent may be in.
func (p *Pool) Join(address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(strings.Trim(address, "[]"), fmt.Sprint(DefaultPort))
	}
	earlier := p.refusal.Load()
	reached, err := p.serf.Join([]string{address}, true)
	if reached > 0 {
		return nil
	}
	// memberlist flattens the mergeDelegate's error to text.
	if refusal := p.refusal.Load(); refusal != earlier && strings.Contains(fmt.Sprint(err), refusal.reason) {
		return refusal
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return structs.Errorf(structs.Unavailable, "no agent answers at %s (%v); check that it runs, its -bind and -serf-lan-port, and that the two have keys of one cluster or none", address, err)
}

// JoinAny tries every address, and succeeds if any agent but this one was met.
func (p *Pool) JoinAny(addresses []string) error {
	var failures []error
	for _, address := range addresses {
		err := p.Join(address)
		if _, refused := errors.AsType[*Refusal](err); refused {
			return err
		}
		failures = append(failures, err)
	}
	if p.serf.Memberlist().NumMembers() > 1 {
		return nil
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return errAlone
}

var errAlone = errors.New("the only agent at those addresses is this one; name another")

func pausesUpTo(longest time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: min(firstRetry, longest), MaxInterval: longest, Multiplier: 2}
}

// RetryJoin tries the addresses until the pool has a server other than this agent,
// backing off up to interval. It fails only with a *Refusal.
func (p *Pool) RetryJoin(ctx context.Context, addresses []string, interval time.Duration) error {
	for pauses := pausesUpTo(interval); len(addresses) > 0; {
		err := p.JoinAny(addresses)
		if _, refused := errors.AsType[*Refusal](err); refused {
			return err
		}
		if p.hasMetServers() || errors.Is(err, errAlone) && p.cfg.Self.Server != nil && p.cfg.Self.Server.Expect == 1 {
			return nil
		}
		pause := pauses.NextBackOff()
		if err != nil && pause > time.Second {
			p.log.Warn("cannot join yet", "retry", pause.String(), "error", err)
		}
		if !rpc.Sleep(ctx, pause) {
			break
		}
	}
	return nil
}

// reclaimName meets the servers again for as long as they have this agent at its former address. They take the new one
// only once they have seen the old one fail, and would next hear of it at a full exchange, which may be minutes away.
func (p *Pool) reclaimName(ctx context.Context) {
	for {
		select {
		case <-p.misplaced:
		case <-ctx.Done():
			return
		}
		rpc.Sleep(ctx, reclaimAfter)
		for _, m := range p.members() {
			if ctx.Err() == nil && m.Tags["role"] == roleServer && statusOf(m.Status) == structs.MemberAlive && m.Name != p.cfg.Self.Name {
				_ = p.Join(addressOf(&m)) // the pool goes on as it was
			}
		}
	}
}

// hasMetServers is false while servers that met in pairs are still too few to form a cluster.
func (p *Pool) hasMetServers() bool {
	live, needed := 0, 1
	if self := p.cfg.Self.Server; self != nil {
		needed = max(self.Expect, 2)
	}
	for _, m := range p.Members() {
		if m.Server != nil && m.Status == structs.MemberAlive {
			live++
		}
	}
	return live >= needed
}

// serf's own snapshot stops at the first peer that answers, and tries only once, so
// agents that restart together could settle into separate pools. The peers file
// lists one address a line, and each is tried until it is met.
const (
	rememberedClients = 8
	// rejoinFor is how long a missing peer is tried once a server has been found.
	rejoinFor     = 10 * time.Minute
	slowestRejoin = 10 * time.Second
	// savePause gathers a burst of changes into one write.
	savePause = 50 * time.Millisecond
)

// keepPeers rejoins the remembered members, and keeps the file current.
func (p *Pool) keepPeers(ctx context.Context) {
	data, err := os.ReadFile(p.cfg.PeersFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.log.Warn("cannot read the remembered peers", "error", err)
	}
	saved := strings.Fields(string(data))
	missing, giveUp := slices.Clone(saved), time.Now().Add(rejoinFor)
	retry, pauses := time.NewTimer(0), pausesUpTo(slowestRejoin)
	defer retry.Stop()
	for ctx.Err() == nil {
		changed := p.Changed()
		saved = p.save(saved, missing)
		select {
		case <-changed:
			rpc.Sleep(ctx, savePause+rpc.Spread(p.CountAlive())) // each look goes through all the members
		case <-retry.C:
			if missing = p.rejoin(ctx, missing); time.Now().After(giveUp) && p.hasMetServers() {
				missing = nil
			}
			if len(missing) > 0 {
				retry.Reset(pauses.NextBackOff())
			}
		case <-ctx.Done():
		}
	}
	p.save(saved, missing)
}

// rejoin tries each address that is not a member's, and returns those still missing.
func (p *Pool) rejoin(ctx context.Context, addresses []string) []string {
	return slices.DeleteFunc(addresses, func(address string) bool {
		known := slices.ContainsFunc(p.serf.Members(), func(m serf.Member) bool { return addressOf(&m) == address })
		return known || ctx.Err() == nil && p.Join(address) == nil
	})
}

// save writes the file if it would change, and returns what it holds. An agent
// that has left remembers nobody.
func (p *Pool) save(saved, missing []string) []string {
	peers, clients := slices.Clone(missing), 0
	for _, m := range p.Details() {
		isServer := m.Tags["role"] == roleServer
		if m.Name != p.cfg.Self.Name && statusOf(m.Status) != structs.MemberGone && (isServer || clients < rememberedClients) {
			if peers = append(peers, addressOf(&m)); !isServer {
				clients++
			}
		}
	}
	slices.Sort(peers)
	if peers = slices.Compact(peers); p.Self().Status == serf.StatusLeft {
		peers = nil
	}
	if slices.Equal(peers, saved) {
		return saved
	}
	if err := atomicfile.WriteFile(p.cfg.PeersFile, []byte(strings.Join(peers, "\n")+"\n")); err != nil {
		p.log.Warn("cannot remember the peers", "error", err)
		return saved
	}
	return peers
}
