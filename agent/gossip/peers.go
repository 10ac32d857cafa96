package gossip

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/serf/serf"

	"github.com/muster-cluster/muster/internal/atomicfile"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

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
			rpc.Sleep(ctx, savePause)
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
