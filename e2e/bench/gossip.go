package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-cluster/muster/agent/gossip"
	"github.com/muster-cluster/muster/structs"
)

var (
	gossipConverge   = figure{"From the first join until every member knows every other", "s"}
	gossipFirstFinds = figure{"From a member's failure until the first other knows", "s"}
	gossipAllFind    = figure{"From a member's failure until all the others know", "s"}
	gossipSuspected  = figure{"Times that a live member was suspected", ""}
	gossipCondemned  = figure{"Times that a live member was taken for failed", ""}
	gossipCPU        = figure{"A member's CPU, while nothing changes", "% of a core"}
)

// gossipTrial runs that many agents' gossip, and nothing else of them, in this process.
func gossipTrial(members int) func(context.Context, *bench) error {
	return func(ctx context.Context, b *bench) error {
		members := max(b.size(members), 3)
		subject, victim := fmt.Sprint(members, " members"), members-1
		alarms := &falseAlarms{victim: simulatedName(victim)}
		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		untilKilled, kill := context.WithCancel(ctx)
		defer kill()
		pools := make([]*gossip.Pool, members)
		for i := range pools {
			pool, err := newMember(b.dir, i, alarms)
			if err != nil {
				return err
			}
			life := ctx
			if pools[i] = pool; i == victim {
				life = untilKilled
			}
			running.Go(func() { _ = pool.Run(life) }) // it only shuts down
		}
		// await notes how long it is until that many of the pools count that many members.
		await := func(f figure, began time.Time, some []*gossip.Pool, least, count int) error {
			err := eventually(ctx, func() error {
				agreed := 0
				for _, pool := range some {
					if pool.CountAlive() == count {
						agreed++
					}
				}
				return expectCount(fmt.Sprint("members that count ", count), min(agreed, least), least)
			})
			if err == nil {
				b.note(f, subject, time.Since(began).Seconds())
			}
			return err
		}

		began := time.Now()
		for i := 1; i < members; i++ {
			if err := eventually(ctx, func() error { return pools[i].Join(gossipAddress(0).String()) }); err != nil {
				return err
			}
		}
		if err := await(gossipConverge, began, pools, members, members); err != nil {
			return err
		}
		b.note(gossipCPU, subject, ownIdleCPU(ctx, b.span(10*time.Second))/float64(members))

		alarms.isDead.Store(true)
		began = time.Now()
		kill()
		err := cmp.Or(await(gossipFirstFinds, began, pools[:victim], 1, victim), await(gossipAllFind, began, pools[:victim], victim, victim))
		b.note(gossipSuspected, subject, float64(alarms.suspected.Load()))
		b.note(gossipCondemned, subject, float64(alarms.condemned.Load()))
		return err
	}
}

// ownIdleCPU lets the last news spread for a while, and returns this process's use of a core, in percent, over the last third of that.
func ownIdleCPU(ctx context.Context, while time.Duration) float64 {
	pause(ctx, while*2/3)
	before, _ := readTask(os.Getpid()) // it is running
	began := time.Now()
	pause(ctx, while/3)
	after, _ := readTask(os.Getpid())
	return 100 * (after.cpu - before.cpu).Seconds() / time.Since(began).Seconds()
}

func gossipAddress(i int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 2, byte(i / 250), byte(i%250 + 1)}), gossip.DefaultPort)
}

func newMember(dir string, i int, alarms *falseAlarms) (*gossip.Pool, error) {
	address := gossipAddress(i)
	return gossip.New(gossip.Config{
		Self: structs.Member{Name: simulatedName(i), ID: memberID(i), Address: address.Addr().String(), Datacenter: "dc1"},
		Bind: address, PeersFile: filepath.Join(dir, fmt.Sprint("peers-", i)), Logger: slog.New(alarms),
	})
}

// falseAlarms is the log of all the members. It counts what they say of any but the victim once that is dead.
type falseAlarms struct {
	victim               string
	isDead               atomic.Bool
	suspected, condemned atomic.Int64
}

func (*falseAlarms) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelDebug
}
func (a *falseAlarms) WithAttrs([]slog.Attr) slog.Handler { return a }
func (a *falseAlarms) WithGroup(string) slog.Handler      { return a }

func (a *falseAlarms) Handle(_ context.Context, record slog.Record) error {
	count := func(prefix string, n *atomic.Int64) {
		if rest, ok := strings.CutPrefix(record.Message, prefix); ok && (!a.isDead.Load() || !strings.HasPrefix(rest, a.victim+" ")) {
			n.Add(1)
		}
	}
	count("memberlist: Suspect ", &a.suspected)
	count("memberlist: Marking ", &a.condemned)
	return nil
}
