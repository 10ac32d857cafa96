//go:build root

package peering

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/e2e/harness/relay"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/rpc"
)

var chaosTime = flag.Duration("chaos-time", 20*time.Second, "how long the regions' faults go on")

const claimTTL = 6 * time.Second

// region is a cluster in a network namespace of its own, which nothing but a WAN leaves.
type region struct {
	host    *Host
	servers []*Agent
	// node runs the games and takes the claims, and is never killed.
	node *Agent
	http *http.Client
}

func startRegion(t *testing.T, name string, games int) *region {
	r := &region{host: NewLAN(t).AddHost("10.9.0.1")}
	there := []Option{InRegion(name), WithPrefix(r.host.Prefix()...)}
	r.servers = NewServers(t, 3, append(there, WithoutWork)...)
	r.node, r.http = NewAgent(t, append(there, Joining(r.servers...))...), &http.Client{Transport: r.host.Transport(), Timeout: time.Minute}
	StartAll(append(r.servers, r.node)...)
	Eventually(t, "a leader", func() error { return r.call("PUT", "/v1/kv/up", "", new(bool)) })
	r.node.Muster("apply", WitnessFleet(t, "arena", games, `claims_from = ["*"]`))
	return r
}

func (r *region) call(method, path, body string, into any) error {
	request, _ := http.NewRequest(method, "http://"+r.node.HTTPAddr()+path, strings.NewReader(body))
	response, err := r.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return errors.New(string(text))
	}
	return cmp.Or(err, json.Unmarshal(text, into))
}

// claim labels its server with the key, so that one whose reply is lost can be told too.
func (r *region) claim(key string, spill ...string) (c api.Claim, _ error) {
	labels := map[string]string{"key": r.node.Region() + "-" + key}
	body, _ := json.Marshal(api.ClaimRequest{Key: key, TTL: api.Duration(claimTTL), Spill: spill, Patch: api.Patch{Labels: labels}})
	err := r.call("PUT", "/v1/fleet/arena/claim", string(body), &c)
	return c, err
}

func (r *region) linkFrom(t *testing.T, dialer *region) *WAN {
	var listener net.Listener
	Must(t, dialer.host.Inside(func() (err error) { listener, err = net.Listen("tcp", "127.0.0.1:0"); return err }))
	wan := StartWAN(t, listener, 40*time.Millisecond, func() (conn net.Conn, _ error) {
		err := r.host.Inside(func() (err error) { conn, err = net.Dial("tcp", r.servers[rand.N(3)].Address+":8300"); return err })
		return conn, err
	})
	Peer(r.node, dialer.node, "-server-external-addresses="+wan.Address)
	return wan
}

// game is what a cluster shows of a container that has been claimed.
type game struct {
	ID      string
	EndedAt time.Time
	Process struct {
		Game struct {
			Labels      map[string]string
			AllocatedAt time.Time
		}
	}
}

// ledger has all that the callers were told, and all that the clusters have shown.
type ledger struct {
	sync.Mutex
	told             map[string]api.Claim
	games            map[string]game
	spilled, unknown int
}

func (l *ledger) note(t *testing.T, key string, c api.Claim, err error) {
	l.Lock()
	defer l.Unlock()
	if before := l.told[key]; err == nil && before.ID != c.ID && c.Until.Add(-claimTTL).Before(before.Until) {
		t.Errorf("key %s got %+v while it had %+v", key, c, before)
	} else if err == nil && before.ID != c.ID {
		l.told[key], l.spilled = c, l.spilled+min(len(c.Peer), 1)
	} else if strings.Contains(fmt.Sprint(err), "the outcome is unknown") {
		l.unknown++
	}
}

// look fails while a container is claimed.
func (l *ledger) look(regions []*region) (err error) {
	for _, r := range regions {
		var games []game
		err = cmp.Or(err, r.call("GET", "/v1/containers?stale", "", &games))
		l.Lock()
		for _, g := range games {
			if len(g.Process.Game.Labels) > 0 {
				l.games[g.ID], err = g, cmp.Or(err, Equal(g.EndedAt.IsZero(), false))
			}
		}
		l.Unlock()
	}
	return err
}

// audit passes over a server that ended before its TTL. That had accepted too late, and was given to nobody.
func (l *ledger) audit(t *testing.T) (untold int) {
	byKey := map[string][]game{}
	for _, g := range l.games {
		key, since := g.Process.Game.Labels["key"], g.Process.Game.AllocatedAt
		if !g.EndedAt.IsZero() && g.EndedAt.Sub(since) < claimTTL {
			continue
		} else if l.told[key].ID == "" {
			untold++
		}
		for _, other := range byKey[key] {
			if since.Sub(other.Process.Game.AllocatedAt).Abs() < claimTTL {
				t.Errorf("key %s had both %+v and %+v", key, g, other)
			}
		}
		byKey[key] = append(byKey[key], g)
	}
	return untold
}

func TestThreeRegionsThroughCutLinksAndElections(t *testing.T) {
	seed := testutil.Seed(t)
	regions := []*region{startRegion(t, "eu", 1), startRegion(t, "us", 6), startRegion(t, "asia", 6)}
	var gates []*relay.Gate
	for i, r := range regions {
		wan := r.linkFrom(t, regions[(i+1)%3])
		gates = append(gates, &wan.Back, &wan.Forth)
	}
	l := &ledger{told: map[string]api.Claim{}, games: map[string]game{}}
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for n, r := range []*region{regions[0], regions[0], regions[0], regions[1], regions[2]} {
		callers.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(n)))
			peers := slices.DeleteFunc([]string{"eu", "us", "asia"}, func(name string) bool { return name == r.node.Region() })
			for serial := 0; rpc.Sleep(ctx, 400*time.Millisecond); serial += random.IntN(3) / 2 { // most are repeats, and callers share keys
				random.Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
				c, err := r.claim(fmt.Sprint(serial), peers...)
				l.note(t, fmt.Sprint(r.node.Region(), "-", serial), c, err)
			}
		})
	}
	callers.Go(func() {
		for rpc.Sleep(ctx, 500*time.Millisecond) {
			_ = l.look(regions)
		}
	})
	isEventful := func() bool {
		l.Lock()
		defer l.Unlock()
		return l.spilled > 0 && l.unknown > 0
	}
	random := rand.New(rand.NewPCG(seed, 99))
	for began := time.Now(); time.Since(began) < *chaosTime || !isEventful() && time.Since(began) < 10**chaosTime; {
		gate, r, leader := Pick(random, gates...), Pick(random, regions...), ""
		gate.Cut()
		time.Sleep(Pick(random, 500*time.Millisecond, 2*time.Second, 6*time.Second))
		_ = r.call("GET", "/v1/status/leader", "", &leader)
		if i := slices.IndexFunc(r.servers, func(s *Agent) bool { return s.Address+":8300" == leader }); i >= 0 {
			r.servers[i].Kill()
			r.servers[i].Start()
		}
		gate.Heal()
		time.Sleep(2 * time.Second)
	}
	stop()
	callers.Wait()

	// Most lost replies have been made up for by a repeat. Nobody repeats the last of these.
	Eventually(t, "the claims to end", func() error { return l.look(regions) })
	regions[0].node.AwaitPeering("us", api.PeeringActive)
	regions[1].node.AwaitPeering("eu", api.PeeringActive)
	gates[1].Cut()
	Eventually(t, "a lost reply", func() error {
		key := fmt.Sprint("lost", random.Uint32())
		c, err := regions[0].claim(key, "us")
		l.note(t, "eu-"+key, c, err)
		return Contains(fmt.Sprint(err), "the outcome is unknown")
	})
	for _, gate := range gates {
		gate.Cut()
	}
	Eventually(t, "every claim to end by its TTL", func() error { return l.look(regions) })
	untold := l.audit(t)
	t.Logf("%d servers were claimed, %d by a spill that was answered and %d with no reply; %d outcomes were unknown", len(l.games), l.spilled, untold, l.unknown)
	Must(t, Equal(isEventful() && untold > 0, true))
	for _, r := range regions {
		Eventually(t, r.node.Region()+" to work alone", func() error {
			_, err := r.claim("alone")
			return cmp.Or(err, r.call("PUT", "/v1/kv/alone", "", new(bool)))
		})
	}
}
