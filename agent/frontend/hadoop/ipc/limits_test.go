package ipc_test

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/internal/testutil"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

// These tests run on a simulated clock, so their sleeps take no time and their times are exact.

func trickle(client *hadooptest.Client, data []byte) {
	for _, b := range data {
		if _, err := client.Write([]byte{b}); err != nil {
			return
		}
		time.Sleep(time.Second)
	}
}

func TestSlowPeerIsDropped(t *testing.T) {
	for name, tc := range map[string]struct {
		loggedIn       bool
		atOnce, slowly []byte
		after          time.Duration
	}{
		"silent":         {after: ipc.LoginTimeout},
		"trickled login": {atOnce: hadooptest.Opening(ipc.AuthNone), slowly: hadooptest.ContextFrame("ann"), after: ipc.LoginTimeout},
		"trickled call":  {loggedIn: true, atOnce: queueCall(1, "")[:4], slowly: queueCall(1, "")[4:], after: ipc.FrameTimeout},
		"idle":           {loggedIn: true, after: ipc.IdleTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, start := servePipes(t, newServer(config(true))).dial(), time.Now()
				if tc.loggedIn {
					testutil.Must(t, client.Claim("ann"))
				}
				if tc.atOnce != nil {
					send(t, client, tc.atOnce)
				}
				dropped := make(chan time.Duration)
				go func() {
					_, _ = io.Copy(io.Discard, client)
					dropped <- time.Since(start)
				}()
				trickle(client, tc.slowly)
				if got := <-dropped; got != tc.after {
					t.Errorf("dropped after %s, want %s", got, tc.after)
				}
			})
		})
	}
}

func TestPeerThatDoesNotReadIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := servePipes(t, newServer(config(true))).dialAs(t, "ann")
		send(t, client, queueCall(1, ""), queueCall(2, ""))
		time.Sleep(ipc.FrameTimeout + time.Second)
		if header, err := client.Receive(&pb.GetQueueInfoResponse{}); err == nil {
			t.Errorf("the reply %v was still waiting", header)
		}
	})
}

func TestPingsKeepAConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := servePipes(t, newServer(config(true))).dialAs(t, "ann")
		for range 2 * ipc.MaxCalls {
			time.Sleep(ipc.IdleTimeout - time.Second)
			send(t, client, hadooptest.Frame(ipc.PingCallID))
		}
		wantUser(t, client, "ann")
	})
}

func TestCallsInFlightAreBounded(t *testing.T) {
	for name, tc := range map[string]struct {
		conns, calls int
		frame        []byte
		want         int32
		othersGoOn   bool
	}{
		"on a connection": {1, ipc.MaxCalls + 1, queueCall(1, "wait"), ipc.MaxCalls, true},
		"on the server":   {ipc.MaxServerCalls/ipc.MaxCalls + 1, ipc.MaxCalls, queueCall(1, "wait"), ipc.MaxServerCalls, false},
		"by size":         {2, ipc.MaxCalls, largestCall("wait"), ipc.RoomForLarge / ipc.MaxFrame, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var started atomic.Int32
				cfg := config(true)
				cfg.Admit = func(context.Context, ipc.Caller) error {
					started.Add(1)
					return nil
				}
				listener, start := servePipes(t, newServer(cfg)), time.Now()
				for range tc.conns {
					client := listener.dialAs(t, "ann")
					go func() {
						for range tc.calls {
							_, _ = client.Write(tc.frame)
						}
					}()
				}
				synctest.Wait()
				if got := started.Load(); got != tc.want {
					t.Errorf("%d calls run, want %d", got, tc.want)
				}
				wantUser(t, listener.dialAs(t, "bob"), "bob")
				if waited := time.Since(start); (waited == 0) != tc.othersGoOn {
					t.Errorf("another client waited %s", waited)
				}
			})
		})
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, start := servePipes(t, newServer(config(true))), time.Now()
		for range ipc.MaxConnections {
			listener.dial()
		}
		if waited := time.Since(start); waited != 0 {
			t.Errorf("connections within the bound waited %s", waited)
		}
		wantUser(t, listener.dialAs(t, "ann"), "ann")
		if waited := time.Since(start); waited != ipc.LoginTimeout {
			t.Errorf("one more waited %s, want %s", waited, ipc.LoginTimeout)
		}
	})
}

func TestHandlerEndsWithItsCaller(t *testing.T) {
	for after, hangUp := range map[time.Duration]bool{0: true, ipc.CallTimeout: false} {
		synctest.Test(t, func(t *testing.T) {
			ended, cfg := make(chan struct{}), config(true)
			cfg.Admit = func(ctx context.Context, _ ipc.Caller) error {
				<-ctx.Done()
				close(ended)
				return ctx.Err()
			}
			client, start := servePipes(t, newServer(cfg)).dialAs(t, "ann"), time.Now()
			send(t, client, queueCall(1, ""))
			if hangUp {
				client.Close()
			}
			if <-ended; time.Since(start) != after {
				t.Errorf("hanging up is %t: the handler ran for %s, want %s", hangUp, time.Since(start), after)
			}
		})
	}
}
