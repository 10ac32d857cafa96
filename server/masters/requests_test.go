package masters

import (
	"fmt"
	"maps"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func asked(t *testing.T, r requests, counts map[string]int) requests {
	t.Helper()
	var call wire.Allocating
	for place, count := range counts {
		call.Asks = append(call.Asks, wire.ResourceRequest{Place: place, Count: count})
	}
	next, err := r.with(&call)
	testutil.Must(t, err)
	return next
}

func expectCounts(t *testing.T, r requests, want map[string]int) {
	t.Helper()
	got := map[string]int{}
	for place, row := range r.wants[structs.Want{}] {
		got[place] = row.Count
	}
	if !maps.Equal(got, want) {
		t.Errorf("the rows are %v, want %v", got, want)
	}
}

func TestAsksAreAbsolute(t *testing.T) {
	r := asked(t, requests{}, map[string]int{"a": 1, "b": 2, "*": 3})
	expectCounts(t, asked(t, r, map[string]int{"A": 0, "*": 2}), map[string]int{"b": 2, "*": 2})
}

func TestGrantLowersTheRowsThatItMeetsUntilItIsPutBack(t *testing.T) {
	r := asked(t, requests{}, map[string]int{"a": 1, "b": 1, structs.DefaultRack: 2, "*": 3})
	local := r.meet(structs.Want{}, &structs.Worker{Node: "A"})
	expectCounts(t, r, map[string]int{"a": 0, "b": 1, structs.DefaultRack: 1, "*": 2})
	r.meet(structs.Want{}, &structs.Worker{Node: "c", Fingerprint: structs.Fingerprint{Meta: map[string]string{"rack": "other"}}})
	expectCounts(t, r, map[string]int{"a": 0, "b": 1, structs.DefaultRack: 1, "*": 1})
	r = asked(t, r, nil)
	r.putBack(local)
	expectCounts(t, r, map[string]int{"a": 1, "b": 1, structs.DefaultRack: 2, "*": 2})
}

func TestTooManyAsksChangeNothing(t *testing.T) {
	var call wire.Allocating
	for i := range wire.MaxRequests {
		call.Asks = append(call.Asks, wire.ResourceRequest{Place: fmt.Sprint("n", i), Count: 1})
	}
	r, err := asked(t, requests{}, map[string]int{"*": 1}).with(&call)
	if structs.CodeOf(err) != structs.TooLarge {
		t.Errorf("got %v, want a refusal", err)
	}
	expectCounts(t, r, map[string]int{"*": 1})
}
