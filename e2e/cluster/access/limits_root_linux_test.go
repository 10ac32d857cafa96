//go:build root

package access

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// These need no rights. They have the tag because it gives them a binary without the race detector.

// flood sends 200 MB without waiting to be asked, and returns the reply.
func flood(a *Agent, path string, chunked bool) Reply {
	framing := map[bool]string{false: "Content-Length: 200000000", true: "Transfer-Encoding: chunked"}[chunked]
	w := openWire(a.T, "tcp", a.HTTPAddr(), head("PUT "+path, framing))
	defer w.Close()
	var body io.Writer = w
	if chunked {
		body = httputil.NewChunkedWriter(w)
	}
	go func() {
		piece := []byte(strings.Repeat(" ", 100_000))
		for range 2000 {
			if _, err := body.Write(piece); err != nil {
				return
			}
		}
	}()
	return w.reply()
}

func TestHugeAndDeepRequestsCostLittle(t *testing.T) {
	a := StartDev(t, WithoutWork)
	var slowest time.Duration
	refused := func(what string, status int, request func() Reply) {
		t.Helper()
		began := time.Now()
		err := refusedWith(request(), status)
		took := time.Since(began)
		if slowest = max(slowest, took); err != nil || took > 2*time.Second {
			t.Errorf("%.80s: after %s: %v", what, took, err)
		}
	}
	for _, path := range append([]string{"/v1/kv/key"}, jsonRoutes...) {
		refused("200 MB to "+path, 413, func() Reply { return flood(a, path, false) })
		refused("200 MB in chunks to "+path, 413, func() Reply { return flood(a, path, true) })
	}
	for _, path := range jsonRoutes {
		refused("deep lists to "+path, 400, func() Reply { return a.Put(path, nested("[", "", "]", 100_000)) })
		refused("deep objects to "+path, 400, func() Reply { return a.Put(path, nested(`{"":`, "1", "}", 100_000)) })
		refused("a million records to "+path, 413, func() Reply { return a.Put(path, `{"Checks":[`+strings.Repeat("{},", 1<<20)+"{}]}") })
	}
	const term = `Node == "a"`
	for _, filter := range []string{
		nested("(", term, ")", 5000), nested("(", term, ")", 2500), nested("(", term, "", 24), nested("", term, ")", 24),
		nested("(", term, "", 4), nested("(not ", term, "", 4), strings.Repeat("not ", 2000), strings.Repeat("(((("+term+")))) and ", 300),
	} {
		refused(filter, 400, func() Reply { return a.Get("/v1/catalog/nodes?filter=" + url.QueryEscape(filter)) })
	}
	t.Logf("the slowest refusal took %s, and memory peaked at %d MiB", slowest, a.PeakMiB())
	if peak := a.PeakMiB(); peak >= 150 {
		t.Errorf("memory peaked at %d MiB", peak)
	}
}

func TestTenThousandWatchersBesideBusyWriters(t *testing.T) {
	const watchers, writers = 10_000, 192
	a := StartServers(t, 1, WithoutWork)[0]
	Must(t, a.Put("/v1/kv/watched", "old").Err)
	watch := head(fmt.Sprint("GET /v1/kv/watched?raw&index=", a.Get("/v1/kv/watched").Index()))
	wires := make([]rawConn, watchers)
	for i := range wires {
		wires[i] = openWire(t, "tcp", a.HTTPAddr(), watch)
	}
	awaitGauge(a, "muster_watch_callers", watchers)
	var writing sync.WaitGroup
	for i := range writers {
		writing.Go(func() {
			for range 10 {
				if err := a.Put(fmt.Sprint("/v1/kv/other/", i), strings.Repeat("x", 64<<10)).Err; err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writing.Wait()
	Must(t, a.Put("/v1/kv/watched", "new").Err)
	for _, w := range wires {
		Must(t, Equal(w.reply().Body, "new"))
	}
	t.Logf("memory peaked at %d MiB", a.PeakMiB())
}

func TestOverloadShedsWritesAndKeepsTheLeader(t *testing.T) {
	servers := StartServers(t, 3)
	leader := LeaderOf(t, servers...)
	leader.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	running := leader.AwaitReady("idle", 1)

	// The writes are all but sent, and then finished together.
	const writers = 240
	value := strings.Repeat("x", 512<<10)
	var shed, stored atomic.Int32
	Eventually(t, "writes to be shed", func() error {
		wires, prefix := make([]rawConn, writers), fmt.Sprint("flood/", stored.Load(), "/")
		for i := range wires {
			wires[i] = openWire(t, "tcp", leader.HTTPAddr(), head(fmt.Sprint("PUT /v1/kv/", prefix, i), "Content-Length: 524288")+value[1:])
		}
		var writing sync.WaitGroup
		for i, w := range wires {
			writing.Go(func() {
				_, _ = io.WriteString(w, "x") // the reply shows a failure
				r := w.reply()
				found := leader.Get(fmt.Sprint("/v1/kv/", prefix, i, "?keys&separator=-")).Body
				switch written := strings.Contains(found, fmt.Sprintf(`"%s%d"`, prefix, i)); {
				case r.Status == http.StatusOK && written:
					stored.Add(1)
				case cmp.Or(refusedWith(r, 429, "the leader", "nothing was written"), Equal(r.Header.Get("Retry-After"), "1")) == nil && !written:
					shed.Add(1)
				default:
					t.Errorf("written %t: %+v", written, r)
				}
			})
		}
		writing.Wait()
		return Equal(shed.Load() > 0, true)
	})
	t.Logf("%d writes were stored and %d shed; the leader's memory peaked at %d MiB", stored.Load(), shed.Load(), leader.PeakMiB())
	awaitGauge(leader, "muster_raft_writes_shed_total", int(shed.Load()))
	awaitGauge(leader, "muster_raft_terms_led_total", 1)
	Must(t, cmp.Or(Equal(LeaderOf(t, servers...).Name, leader.Name), leader.Put("/v1/kv/after", value).Err))
	Must(t, Equal(leader.AwaitReady("idle", 1)[0].ID, running[0].ID))
}

func TestSlowPeersAreDroppedAndWatchersAreNot(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	value := strings.Repeat("x", 512<<10)
	for i := range 32 {
		Must(t, a.Put(fmt.Sprint("/v1/kv/large/", i), value).Err)
	}
	Must(t, a.Put("/v1/kv/k", "old").Err)
	watcher := openWire(t, "tcp", a.HTTPAddr(), head(fmt.Sprint("GET /v1/kv/k?raw&index=", a.Get("/v1/kv/k").Index())))
	reader := openWire(t, "tcp", a.HTTPAddr(), head("GET /v1/kv/large?recurse"))
	unasked := openWire(t, "tcp", a.HTTPAddr(), head("GET /v1/status/leader", "Content-Length: 10"))

	var senders []rawConn
	Eventually(t, "the room for bodies to run out", func() error {
		senders = append(senders, openWire(t, "tcp", a.HTTPAddr(), head("PUT /v1/catalog/register", "Content-Length: 4194304")+strings.Repeat(" ", 4<<20-1)))
		r := a.Put("/v1/catalog/register", strings.Repeat(" ", 4<<20))
		return refusedWith(r, 429, "request bodies")
	})
	Must(t, a.Put("/v1/kv/small", "passes").Err)

	timedOut := 0
	for _, w := range senders {
		if r := w.reply(); refusedWith(r, 408, "1m0s") == nil {
			timedOut++
		} else {
			Must(t, refusedWith(r, 429))
		}
	}
	if r := reader.reply(); timedOut == 0 || r.Err == nil {
		t.Errorf("%d senders timed out, and the stalled reader got %d bytes, %v", timedOut, len(r.Body), r.Err)
	}
	Must(t, cmp.Or(unasked.hungUp(), a.Put("/v1/kv/large/0", value).Err, a.Put("/v1/kv/k", "new").Err, Equal(watcher.reply().Body, "new")))
}
