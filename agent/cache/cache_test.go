package cache

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

var (
	red, blue   = outcome{value: "red"}, outcome{value: "blue"}
	errNoLeader = structs.Errorf(structs.Unavailable, "no leader")
	errRefused  = structs.Errorf(structs.Invalid, "refused")
)

func TestEachReadIsRevalidatedButTheBodyComesOnce(t *testing.T) {
	scenario(t, func(t *testing.T, c *Cache[string], u *upstream) {
		expect(t, "first read", get(t, c, u), red)
		expect(t, "second read", get(t, c, u), red)
		expect(t, "upstream", u.count(), counts{reads: 2, bodies: 1})
		u.set(1, 11, "blue")
		expect(t, "after a change", get(t, c, u), blue)
	})
}

func TestCallersShareOnlyARoundThatBeganAfterThem(t *testing.T) {
	scenario(t, func(t *testing.T, c *Cache[string], u *upstream) {
		u.behave(time.Second, nil)
		early := begin(t.Context(), c, u, rpc.Options{})
		u.set(1, 11, "blue")
		var late []<-chan outcome
		for range 5 {
			late = append(late, begin(t.Context(), c, u, rpc.Options{}))
		}
		expect(t, "the early caller", <-early, red)
		for _, done := range late {
			expect(t, "a late caller", <-done, blue)
		}
		expect(t, "upstream", u.count(), counts{reads: 2, bodies: 2})
	})
}

func TestReplyGoesBackOnlyInANewEpoch(t *testing.T) {
	scenario(t, func(t *testing.T, c *Cache[string], u *upstream) {
		get(t, c, u)
		u.set(1, 9, "blue")
		expect(t, "from a lagging server", get(t, c, u), red)
		u.set(2, 9, "blue")
		expect(t, "from a new epoch", get(t, c, u), blue)
	})
}

func TestConsistenciesShareNothing(t *testing.T) {
	scenario(t, func(t *testing.T, c *Cache[string], u *upstream) {
		get(t, c, u)
		u.set(1, 9, "blue")
		expect(t, "a stale read", <-begin(t.Context(), c, u, rpc.Options{Consistency: rpc.Stale}), blue)
	})
}

func TestWaitersShareOneWatchThatEndsWithTheLast(t *testing.T) {
	scenario(t, func(t *testing.T, c *Cache[string], u *upstream) {
		first, hangUp := context.WithCancel(t.Context())
		opener := begin(first, c, u, rpc.Options{After: 10})
		next, later := begin(t.Context(), c, u, rpc.Options{After: 10}), begin(t.Context(), c, u, rpc.Options{After: 11})
		expect(t, "watches for three", u.count().watching, 1)

		hangUp()
		expect(t, "the caller that hung up", <-opener, outcome{err: context.Canceled})
		u.set(1, 11, "blue")
		expect(t, "the caller after 10", <-next, blue)
		expect(t, "watches for one", u.count().watching, 1)
		u.set(1, 12, "red")
		expect(t, "the caller after 11", <-later, red)
		expect(t, "watches for none", u.count().watching, 0)
	})
}

func TestWaitEnds(t *testing.T) {
	for name, tc := range map[string]struct {
		event func(*upstream)
		want  outcome
		after time.Duration
	}{
		"with its time":  {func(*upstream) {}, red, time.Minute},
		"at a new epoch": {func(u *upstream) { u.set(2, 3, "blue") }, blue, 0},
		"at a failure":   {func(u *upstream) { u.behave(0, errNoLeader) }, outcome{err: errNoLeader}, 0},
	} {
		scenario(t, func(t *testing.T, c *Cache[string], u *upstream) {
			began, done := time.Now(), begin(t.Context(), c, u, rpc.Options{After: 10, Wait: time.Minute})
			tc.event(u)
			expect(t, name, <-done, tc.want)
			expect(t, name+", the time taken", time.Since(began), tc.after)
			expect(t, name+", the watches left", u.count().watching, 0)
		})
	}
}

func TestHeldReplyStandsInOnlyForSilentServers(t *testing.T) {
	const waitLimit, silence = time.Second, time.Minute
	scenario(t, func(t *testing.T, c *Cache[string], u *upstream) {
		getOrHeld := func() outcome { return outcomeOf(c.GetOrHeld(t.Context(), u.query(), rpc.Default, waitLimit)) }
		u.behave(0, errNoLeader)
		expect(t, "with nothing held", getOrHeld(), outcome{err: errNoLeader})
		u.behave(0, nil)
		getOrHeld()
		u.behave(0, errRefused)
		expect(t, "a refusal", getOrHeld(), outcome{err: errRefused})

		u.behave(silence, errNoLeader)
		began := time.Now()
		expect(t, "as silence begins", getOrHeld(), red)
		expect(t, "as silence lasts", getOrHeld(), red)
		expect(t, "the time taken by both", time.Since(began), waitLimit)
		expect(t, "a plain read", structs.CodeOf(get(t, c, u).err), structs.Unavailable)

		u.behave(0, nil)
		u.set(1, 11, "blue")
		time.Sleep(2 * silence)
		expect(t, "once they are back", getOrHeld(), blue)
	})
}

func TestDeniedCallerGetsNoHeldReply(t *testing.T) {
	scenario(t, func(t *testing.T, c *Cache[string], u *upstream) {
		getOrHeld := func() outcome { return outcomeOf(c.GetOrHeld(t.Context(), u.query(), rpc.Default, time.Second)) }
		getOrHeld()
		u.behave(0, structs.ErrNoSuchToken)
		getOrHeld()
		u.behave(0, errNoLeader)
		expect(t, "in an outage after the denial", getOrHeld(), outcome{err: structs.ErrNoSuchToken})

		u.behave(0, nil)
		getOrHeld()
		u.behave(0, errNoLeader)
		expect(t, "in an outage after it was lifted", getOrHeld(), red)
	})
}

func TestIdleRepliesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 100 * entryOverhead
		value, c := strings.Repeat("x", size), newCache(size*5/2)
		kept, dropped, last := newUpstream("a", value), newUpstream("b", value), newUpstream("c", value)
		huge := newUpstream("d", strings.Repeat(value, 3))
		for _, u := range []*upstream{kept, dropped, kept, last, huge, huge, kept, last, dropped} {
			expect(t, "the length of "+u.key, len(get(t, c, u).value), len(u.value))
		}
		for u, bodies := range map[*upstream]int{kept: 1, last: 1, dropped: 2, huge: 2} {
			expect(t, "bodies sent for "+u.key, u.count().bodies, bodies)
		}
		expect(t, "entries", len(c.entries), 2)
	})
}

func TestAWatchKeepsNoLargeValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(4, func(s string) int {
			if s == "" {
				t.Error("a value that was let go has been measured")
			}
			return len(s)
		}).Within(NewRoom())
		u := newUpstream("key", "red")
		watching, hangUp := context.WithCancel(t.Context())
		watcher := begin(watching, c, u, rpc.Options{After: 10})
		expect(t, "a read beside the watch", get(t, c, u), red)
		for _, e := range c.entries {
			expect(t, "the value kept", e.reply.Value, "")
		}
		hangUp()
		expect(t, "the watcher", <-watcher, outcome{err: context.Canceled})
		expect(t, "a later read", get(t, c, u), red)
	})
}

// upstream stands for the servers of one query. It runs on synctest's clock.
type upstream struct {
	key string

	mu      sync.Mutex
	value   string
	meta    rpc.Meta
	err     error
	latency time.Duration
	changed chan struct{}
	counts  counts
}

// counts has the calls that did not block, the bodies sent, and the blocking calls now open.
type counts struct{ reads, bodies, watching int }

func newUpstream(key, value string) *upstream {
	return &upstream{key: key, value: value, meta: rpc.Meta{Epoch: 1, Index: 10}, changed: make(chan struct{})}
}

func (u *upstream) change(edit func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	edit()
	close(u.changed)
	u.changed = make(chan struct{})
}

func (u *upstream) set(epoch, index uint64, value string) {
	u.change(func() { u.meta, u.value = rpc.Meta{Epoch: epoch, Index: index}, value })
}

// behave has each later call take so long after it has read the state, and end with err.
func (u *upstream) behave(latency time.Duration, err error) {
	u.change(func() { u.latency, u.err = latency, err })
}

func (u *upstream) query() Query[string] { return Query[string]{Key: u.key, Fetch: u.fetch} }

func (u *upstream) fetch(ctx context.Context, opts rpc.Options) (string, rpc.Meta, error) {
	u.mu.Lock()
	if opts.Wait == 0 {
		u.counts.reads++
	}
	for opts.Wait > 0 && u.err == nil && u.meta.Epoch == opts.Epoch && u.meta.Index <= opts.After && ctx.Err() == nil {
		changed := u.changed
		u.counts.watching++
		u.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		u.mu.Lock()
		u.counts.watching--
	}
	value, meta, err, latency := "", u.meta, u.err, u.latency
	if meta.Unchanged = meta.Epoch == opts.Epoch && meta.Index == opts.Have; !meta.Unchanged {
		value = u.value
		u.counts.bodies++
	}
	u.mu.Unlock()
	if time.Sleep(latency); ctx.Err() != nil {
		err = ctx.Err()
	}
	return value, meta, err
}

// count returns the counts once all else has come to rest.
func (u *upstream) count() counts {
	synctest.Wait()
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.counts
}

type outcome struct {
	value string
	err   error
}

func outcomeOf(reply *Reply[string], err error) outcome {
	if err != nil {
		return outcome{err: err}
	}
	return outcome{value: reply.Value}
}

// begin starts a read, and returns once it has ended or is waiting.
func begin(ctx context.Context, c *Cache[string], u *upstream, opts rpc.Options) <-chan outcome {
	done := make(chan outcome, 1)
	go func() { done <- outcomeOf(c.Get(ctx, u.query(), opts)) }()
	synctest.Wait()
	return done
}

func get(t *testing.T, c *Cache[string], u *upstream) outcome {
	return <-begin(t.Context(), c, u, rpc.Options{})
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// scenario runs a test with a roomy cache, and a query whose value is "red" at index 10.
func scenario(t *testing.T, test func(*testing.T, *Cache[string], *upstream)) {
	synctest.Test(t, func(t *testing.T) { test(t, newCache(1<<20), newUpstream("colour", "red")) })
}

func newCache(limit int) *Cache[string] { return New(limit, func(s string) int { return len(s) }) }
