package dispatch

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestOnlyNewContainersWaitForTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, began := New(fsm.New().State), time.Now()
		// waited returns when a node's stream is next ready to send, after one change of a container.
		waited := func(node string, before *structs.Container) time.Duration {
			s := newStream(t.Context(), &wire.Following{Name: node}, d)
			d.open(node, s)
			d.Observe([]fsm.Change{fsm.RowChange[structs.Container]{Before: before, After: &structs.Container{Identity: structs.Identity{Node: node}, Stop: &structs.StopOrder{}}}})
			s.await()
			return time.Since(began)
		}
		for i := range windowNodes {
			if wait := waited(fmt.Sprint(i), nil); wait != 0 {
				t.Fatalf("node %d waits %s", i, wait)
			}
		}
		if wait := waited("stopping", &structs.Container{}); wait != 0 {
			t.Errorf("a stop waits %s", wait)
		}
		d.Observe([]fsm.Change{fsm.RowChange[structs.Worker]{Before: &structs.Worker{}, After: &structs.Worker{Node: "0", Sequence: 1}}})
		if wait := waited("next", nil); wait != 0 {
			t.Errorf("after a report, the next node waits %s", wait)
		}
		if wait := waited("last", nil); wait != slotTimeout {
			t.Errorf("while no node reports, the next waits %s", wait)
		}
	})
}
