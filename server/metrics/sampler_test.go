package metrics

import (
	"context"
	"reflect"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestEachReadingIsComparedWithItsOwnLastOne(t *testing.T) {
	meter := func(id string, cpu, age structs.Duration) wire.Meter {
		return wire.Meter{Container: id, CPUTime: cpu * structs.Second, Age: age * structs.Second}
	}
	readings := []wire.Meter{meter("d", 10, 10), meter("a", 1, 10), meter("c", 2, 10), meter("e", 9, 10)}
	s := Sampler{Call: func(context.Context, string, wire.NodeCall) (wire.NodeAnswer, error) {
		return wire.NodeAnswer{Meters: readings}, nil
	}}
	s.Sample(t.Context(), []string{"n"}, "")
	readings = []wire.Meter{meter("e", 1, 20), meter("d", 15, 20), meter("b", 4, 2), meter("c", 12, 20)}
	use := func(id string, cpu structs.MilliCPU, isFirst bool) Use {
		return Use{Resources: structs.Resources{CPU: cpu}, IsFirst: isFirst, container: id}
	}
	want := map[string]Use{"b": use("b", 2000, true), "c": use("c", 1000, false), "d": use("d", 500, false)}
	if got := s.Sample(t.Context(), []string{"n"}, ""); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOnlyLiveContainersThatWereMeasuredAreAddedUp(t *testing.T) {
	var containers []*structs.Container
	for _, id := range []string{"b", "c", "d", "f"} {
		containers = append(containers, &structs.Container{Identity: structs.Identity{ID: id, Application: "app"}})
	}
	containers[2].Outcome = structs.PhaseFailed
	var uses []Use
	for i, id := range []string{"a", "b", "d", "e", "f", "g"} {
		uses = append(uses, Use{Resources: structs.Resources{CPU: 1 << i}, container: id})
	}
	sums := map[string]view.UsagePoint{}
	if addUses(sums, containers, uses); sums["app"].Measured != 2 || sums["app"].Used.CPU != 2+16 {
		t.Errorf("got %+v, want b and f", sums)
	}
}
