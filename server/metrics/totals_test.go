package metrics

import (
	"context"
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestATotalOutlastsItsNodesSilenceButNotItsContainer(t *testing.T) {
	spent, silent, ended := structs.Second, "", ""
	totals := Totals{Call: func(_ context.Context, node string, _ wire.NodeCall) (wire.NodeAnswer, error) {
		if node == silent {
			return wire.NodeAnswer{}, errors.New("no answer")
		}
		return wire.NodeAnswer{Meters: []wire.Meter{{Container: "on-" + node, CPUTime: spent}}}, nil
	}}
	isLive := func(id string) bool { return id != ended }
	totals.refresh(t.Context(), []string{"a", "b", "c"}, isLive)
	spent, silent, ended = structs.Hour, "b", "on-c"
	totals.refresh(t.Context(), []string{"a", "b"}, isLive)
	if want := (map[string]structs.Consumption{"on-a": {CPUTime: structs.Hour}, "on-b": {CPUTime: structs.Second}}); !maps.Equal(totals.last, want) {
		t.Errorf("got %v, want %v", totals.last, want)
	}
}

func TestManyNodesAreAskedForTotalsLessOften(t *testing.T) {
	totals := Totals{Call: func(context.Context, string, wire.NodeCall) (wire.NodeAnswer, error) { return wire.NodeAnswer{}, nil }}
	began := time.Now()
	totals.refresh(t.Context(), make([]string, 10*maxNodesAsked), nil)
	if pause := totals.due.Sub(began); pause < 10*groupInterval {
		t.Errorf("they may be asked again after %s", pause)
	}
}
