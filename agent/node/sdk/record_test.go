package sdk

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// stateAfter lets the bubble's clock run on.
func stateAfter(r *Record, d time.Duration) structs.GameState {
	time.Sleep(d)
	synctest.Wait()
	g, _ := r.Get()
	return g.State()
}

func reserveForAMinute(g *structs.GameServer, now structs.Time) error {
	return g.Reserve(structs.Minute, now)
}

func TestHeartbeatsAreDueFromTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := testGame("loaded")
		g.Heartbeat, g.Process = structs.DefaultHeartbeat, structs.Process{}
		r := NewRecord(g, structs.Now(), keepAll)
		defer r.Close()
		expect(t, stateAfter(r, time.Hour), structs.GameStarting)
		_, err := r.Update(always(func(g *structs.GameServer, now structs.Time) { g.Process.StartedAt = now }))
		must(t, err)
		r.Heartbeat()
		expect(t, stateAfter(r, 20*time.Second-1), structs.GameRunning)
		r.Heartbeat()
		expect(t, stateAfter(r, 15*time.Second-1), structs.GameRunning)
		expect(t, stateAfter(r, 1), structs.GameUnhealthy)
	})
}

func TestAReservationExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRecord(testGame(structs.ConditionReady), structs.Now(), keepAll)
		defer r.Close()
		_, err := r.Update(reserveForAMinute)
		must(t, err)
		expect(t, stateAfter(r, time.Minute-1), structs.GameReserved)
		expect(t, stateAfter(r, 1), structs.GameReady)
	})
}

func TestNothingChangesUnlessItIsCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errFull, start := errors.New("the disk is full"), time.Now()
		r := NewRecord(testGame(structs.ConditionReady), structs.Now(), func(_, _ *structs.GameServer) error {
			if since := time.Since(start); since > 0 && since < time.Hour {
				return errFull
			}
			return nil
		})
		defer r.Close()
		_, err := r.Update(reserveForAMinute)
		must(t, err)
		expect(t, stateAfter(r, 2*time.Minute), structs.GameReserved)
		_, err = r.Update(always((*structs.GameServer).Shutdown))
		expect(t, err, errFull)
		expect(t, stateAfter(r, time.Hour), structs.GameReady)
	})
}
