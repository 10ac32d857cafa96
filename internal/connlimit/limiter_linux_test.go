package connlimit

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/muster-cluster/muster/internal/testutil"
)

func open(t *testing.T, stall time.Duration) net.Listener {
	t.Helper()
	l, err := listen("tcp", "127.0.0.1:0", stall)
	testutil.Must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func dial(t *testing.T, l net.Listener) net.Conn {
	t.Helper()
	c, err := net.Dial("tcp", l.Addr().String())
	testutil.Must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// guarded is a limiter's listener, and its test.
type guarded struct {
	*testing.T
	net.Listener
}

func newGuarded(t *testing.T, limit int) guarded {
	return guarded{t, New("test", limit, slog.New(slog.DiscardHandler)).Guard(open(t, time.Minute))}
}

// enter connects from an address, and says something.
func (g guarded) enter(from string) *Conn {
	g.Helper()
	client, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).Dial("tcp", g.Addr().String())
	if err != nil {
		g.Fatal(err)
	}
	g.Cleanup(func() { client.Close() })
	_, _ = io.WriteString(client, "hi") // the read shows a failure
	accepted, err := g.Accept()
	said := make([]byte, 2)
	if err == nil {
		_, err = io.ReadFull(accepted, said)
	}
	if err != nil || string(said) != "hi" {
		g.Fatalf("it said %q, %v", said, err)
	}
	return Of(accepted.LocalAddr())
}

func isOpen(c *Conn) bool { return c.SetDeadline(time.Time{}) == nil }

func TestAFullLimiterClosesWhatIsMissedLeast(t *testing.T) {
	const idlers = fewIdle + 1
	g := newGuarded(t, idlers+3)
	stranger := g.enter("127.0.0.2")
	agent := g.enter("127.0.0.1")
	watcher := g.enter("127.0.0.1")
	agent.Keep()
	watcher.BeginCall()
	var conns []*Conn
	for range 3 * idlers {
		c := g.enter("127.0.0.1")
		conns = append(conns, c)
	}
	for i, c := range conns {
		if want := i >= 2*idlers; isOpen(c) != want {
			t.Errorf("idle connection %d is open: %t", i, !want)
		}
		c.BeginCall()
	}
	if !isOpen(stranger) || !isOpen(agent) || !isOpen(watcher) {
		t.Fatal("another connection has made way for an idle one")
	}
	if g.enter("127.0.0.1"); isOpen(watcher) || !isOpen(agent) || !isOpen(stranger) {
		t.Error("with none idle, the longest call should make way")
	}
}

func TestOnlyAgentsKeepANewcomerOut(t *testing.T) {
	g := newGuarded(t, 1)
	for range 2 {
		agent := g.enter("127.0.0.1")
		agent.Keep()
		if said, _ := io.ReadAll(dial(t, g)); len(said) > 0 || !isOpen(agent) {
			t.Errorf("the newcomer heard %q, and the agent is open: %t", said, isOpen(agent))
		}
		agent.Close()
		agent.Close() // which must not make room for two
	}
}

func TestPeerThatStopsReadingIsDropped(t *testing.T) {
	l := open(t, 200*time.Millisecond)
	dial(t, l)
	c, err := l.Accept()
	testutil.Must(t, err)
	defer c.Close()
	for err = c.SetWriteDeadline(time.Now().Add(time.Minute)); err == nil; {
		_, err = c.Write(make([]byte, 1<<20))
	}
	if !errors.Is(err, syscall.ETIMEDOUT) {
		t.Errorf("the write ended with %v", err)
	}
}
