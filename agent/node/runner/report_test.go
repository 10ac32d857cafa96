package runner

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// idleKeeper answers nothing.
type idleKeeper struct{}

func (idleKeeper) Start(*keeper.Launch)         {}
func (idleKeeper) Order(string, structs.Orders) {}

func TestOnlyPlainNewsOfABusyKeeperIsGathered(t *testing.T) {
	m := NewManual("n", "run", structs.Fingerprint{}, nil)
	var message wire.Assignments
	for i := range busyLaunches + 3 {
		c := &structs.Container{Identity: structs.Identity{ID: fmt.Sprint(i)}}
		message.Containers = append(message.Containers, wire.Assignment{Container: c, Template: &structs.Template{Command: []string{"true"}}})
	}
	if err := m.Receive(message); err != nil {
		t.Fatal(err)
	}
	m.Instruct(idleKeeper{})
	for i, step := range []struct {
		what     string
		exit     *structs.Exit
		gathered bool
	}{
		{"a start", nil, true},
		{"a success", &structs.Exit{}, true},
		{"a failure", &structs.Exit{Code: 1}, false},
		{"a success when little is left to start", &structs.Exit{}, false},
	} {
		id := fmt.Sprint(i)
		m.Observe(keeper.Record{Identity: structs.Identity{ID: id}, Process: structs.Process{PID: 1, StartedAt: 1, Exit: step.exit}})
		if atOnce := slices.Contains(m.r.toReport.Take(), id); atOnce == step.gathered {
			t.Errorf("%s: reported at once = %t", step.what, atOnce)
		}
	}
	if report, _ := m.Changes(structs.Now().Std()); report == nil || len(report.Containers) != 2 {
		t.Errorf("the next report lacks what was gathered: %+v", report)
	}
}
