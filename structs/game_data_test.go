package structs

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
)

func TestCounterActions(t *testing.T) {
	before := GameCounter{Count: 1, Capacity: 3}
	for name, tc := range map[string]struct {
		action CounterAction
		want   GameCounter
		code   Code
	}{
		"fill":              {CounterAction{Add: 2}, GameCounter{3, 3}, ""},
		"empty":             {CounterAction{Add: -1}, GameCounter{0, 3}, ""},
		"overfill":          {CounterAction{Add: 3}, before, Conflict},
		"below zero":        {CounterAction{Add: -2}, before, Conflict},
		"overflow":          {CounterAction{Add: math.MaxInt64}, before, Conflict},
		"shrink":            {CounterAction{Capacity: new(int64(0))}, GameCounter{0, 0}, ""},
		"all three":         {CounterAction{Capacity: new(int64(9)), Count: new(int64(8)), Add: 1}, GameCounter{9, 9}, ""},
		"count too high":    {CounterAction{Capacity: new(int64(5)), Count: new(int64(6))}, before, Invalid},
		"negative capacity": {CounterAction{Capacity: new(int64(-1))}, before, Invalid},
	} {
		d := runningGame().GameData
		if err := d.UpdateCounter("rooms", tc.action); CodeOf(err) != tc.code || d.Counters["rooms"] != tc.want {
			t.Errorf("%s: got %v, %v; want %v, %q", name, d.Counters["rooms"], err, tc.want, tc.code)
		}
	}
}

func TestListActions(t *testing.T) {
	for name, tc := range map[string]struct {
		action ListAction
		want   string
		code   Code
	}{
		"fill":         {ListAction{Add: []string{"a", "c", "c"}}, "{[a b c] 3}", ""},
		"overfill":     {ListAction{Add: []string{"c", "d"}}, "{[a b] 3}", Conflict},
		"swap":         {ListAction{Remove: []string{"a", "x"}, Add: []string{"c", "d"}}, "{[b c d] 3}", ""},
		"replace":      {ListAction{Clear: true, Add: []string{"z"}}, "{[z] 3}", ""},
		"shrink":       {ListAction{Capacity: new(int64(1))}, "{[a] 1}", ""},
		"largest":      {ListAction{Capacity: new(int64(MaxListCapacity))}, "{[a b] 1000}", ""},
		"too large":    {ListAction{Capacity: new(int64(MaxListCapacity + 1))}, "{[a b] 3}", Invalid},
		"less than no": {ListAction{Capacity: new(int64(-1))}, "{[a b] 3}", Invalid},
	} {
		d := runningGame().GameData
		if err := d.UpdateList("players", tc.action); CodeOf(err) != tc.code || fmt.Sprint(d.Lists["players"]) != tc.want {
			t.Errorf("%s: got %v, %v; want %s, %q", name, d.Lists["players"], err, tc.want, tc.code)
		}
	}
}

func numberedPairs(count int) map[string]string {
	pairs := map[string]string{}
	for i := range count {
		pairs[fmt.Sprint("k", i)] = "v"
	}
	return pairs
}

func TestGameDataIsBounded(t *testing.T) {
	for name, tc := range map[string]struct {
		patch GamePatch
		want  Code
	}{
		"most labels":     {GamePatch{Labels: numberedPairs(MaxGameKeys)}, ""},
		"too many labels": {GamePatch{Labels: numberedPairs(MaxGameKeys + 1)}, TooLarge},
		"long label":      {GamePatch{Labels: map[string]string{"k": strings.Repeat("v", MaxMetaValueBytes+1)}}, TooLarge},
		"most bytes":      {GamePatch{Annotations: map[string]string{"k": strings.Repeat("v", MaxGameBytes-1)}}, ""},
		"too many bytes":  {GamePatch{Annotations: map[string]string{"k": strings.Repeat("v", MaxGameBytes)}}, TooLarge},
		"no key":          {GamePatch{Annotations: map[string]string{"": "v"}}, Invalid},
		"undeclared":      {GamePatch{Counters: map[string]CounterAction{"rooms": {Add: 1}}}, NotFound},
	} {
		if _, err := (GameData{}).Patched(tc.patch); CodeOf(err) != tc.want {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func TestDeletionCost(t *testing.T) {
	const plain = "carrier.ocgi.dev/gs-deletion-cost"
	for want, annotations := range map[int64]map[string]string{
		math.MaxInt64: nil, math.MinInt64: {plain: "cheap"}, -4: {plain: "-4"},
		7: {plain: "1", "carrier.ocgi.dev/sdk-gs-deletion-cost": "7"}, 8: {"agones.dev/sdk-gs-deletion-cost": "8"},
	} {
		if got := (GameData{Annotations: annotations}).DeletionCost(); got != want {
			t.Errorf("%v costs %d, want %d", annotations, got, want)
		}
	}
}

func TestCatalogMeta(t *testing.T) {
	g := playGame(t, "ready", "claim", "unretire")
	g.Labels = map[string]string{
		"map": "dust", AgonesKeyPrefix + "map": "sand", "a.b/é": "1", "a-b-c": "2", "a.b.c": "3", strings.Repeat("k", MaxMetaKeyBytes): "4",
	}
	want := map[string]string{
		"claim": "allocated", "draining": "false", "tier": "gold", "condition_muster_ready": "true", "condition_retired": "false",
		"label_map": "dust", "label_sdk_map": "sand", "label_a_b__": "1", "label_a_b_c": "2",
	}
	if got := g.CatalogMeta(map[string]string{"tier": "gold", "claim": "mine"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	g.Labels = numberedPairs(MaxGameKeys)
	full := g.CatalogMeta(numberedPairs(10))
	if err := ValidateMeta("meta", full); err != nil || len(full) != MaxMetaPairs || full["condition_retired"] != "false" {
		t.Errorf("with the most labels, got %v, %v", full, err)
	}
}
