package sessions

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-cluster/muster/structs"
)

func TestSessionsEndAfterTwiceTheirTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timers, asked, commit := New(), make(chan []string), make(chan bool)
		go timers.Run(t.Context(), func(ids []string) bool { asked <- ids; return <-commit })
		idle, renewed := &structs.Session{ID: "idle", TTL: "10s"}, &structs.Session{ID: "renewed", TTL: "10s"}
		destroyed, eternal := &structs.Session{ID: "destroyed", TTL: "10s"}, &structs.Session{ID: "eternal"}
		for _, s := range []*structs.Session{idle, renewed, destroyed, eternal} {
			timers.Start(s)
		}
		began := time.Now()
		expect := func(id string, at time.Duration) {
			t.Helper()
			if got := <-asked; !slices.Equal(got, []string{id}) || time.Since(began) != at {
				t.Fatalf("%q expired at %v, want %s at %v", got, time.Since(began), id, at)
			}
		}

		time.Sleep(19 * time.Second)
		timers.Forget(destroyed.ID)
		if !timers.Renew(renewed) || !timers.Renew(eternal) || timers.Renew(destroyed) {
			t.Error("just the live sessions should be renewed")
		}
		expect("idle", 20*time.Second)
		if timers.Renew(idle) {
			t.Error("a session was renewed while its expiry was being committed")
		}
		commit <- false
		expect("idle", 20*time.Second)
		commit <- true
		expect("renewed", 39*time.Second)
		commit <- true
	})
}
