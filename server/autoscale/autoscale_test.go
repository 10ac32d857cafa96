package autoscale

import (
	"encoding/pem"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/server/metrics"
	"github.com/muster-cluster/muster/structs"
)

// Each load is the containers that it would fill, for one round of 15 s. A negative one is that much, with some data missing.
func TestDecisions(t *testing.T) {
	for name, tc := range map[string]struct {
		count   int
		loads   []float64
		rollout bool
		want    []int
	}{
		"grows at once":                     {count: 2, loads: []float64{4.2}, want: []int{5}},
		"grows by steps, up to its max":     {count: 2, loads: []float64{90, 90, 90, 90}, want: []int{6, 12, 20}},
		"does not flap at a boundary":       {count: 4, loads: []float64{3.9, 4.3, 2.9, 4.4, 2.9, 2.9, 3.1, 2.9, 2.9}},
		"shrinks to the peak of its window": {count: 9, loads: []float64{2, 5.5, 1, 1, 1, 1, 1, 1, 1, 1}, want: []int{6, 2}},
		"holds still without data":          {count: 9, loads: []float64{1, 1, 1, -1, 1, 1, 1, -1, -1, -1, -1, -1}},
		"grows on a part of the data":       {count: 2, loads: []float64{-3}, want: []int{3}},
		"keeps its size through a rollout":  {count: 9, loads: []float64{1, 1, 1, 1, 1, 1}, rollout: true},
	} {
		fleet := &structs.Application{Count: tc.count, Options: structs.Options{Autoscale: &structs.Autoscale{Min: 2, Max: 20, ShrinkAfter: new(structs.Minute)}}}
		if tc.rollout {
			fleet.Rollout = &structs.Rollout{}
		}
		var (
			s   service
			got []int
		)
		for i, load := range tc.loads {
			sample := signal{needs: math.Abs(load), says: "load", lacks: map[bool]string{true: "no data"}[load < 0]}
			if v := s.judge(fleet, []signal{{}, sample}, structs.Time(i+1)*structs.Time(15*structs.Second)); v.reason != "" {
				fleet.Count, got = v.count, append(got, v.count)
			}
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: it went to %v, want %v", name, got, tc.want)
		}
	}
}

// The fleet has 4 containers of 1000 MiB, and a target of 70%.
func TestMemoryIsFollowed(t *testing.T) {
	for name, tc := range map[string]struct {
		active, draining []structs.Bytes
		want             int
	}{
		"above its target":      {active: []structs.Bytes{900, 900, 800, 1000}, want: 6},
		"near its target":       {active: []structs.Bytes{750, 750, 750, 750}},
		"below its target":      {active: []structs.Bytes{300, 300, 300, 300}, want: 2},
		"with one unmeasured":   {active: []structs.Bytes{300, 300, 300}},
		"with some draining":    {active: []structs.Bytes{650, 650, 650, 650}, draining: []structs.Bytes{650, 650}},
		"in a rollout's surge":  {active: []structs.Bytes{650, 650, 650, 650, 650}},
		"above, during a surge": {active: []structs.Bytes{850, 850, 850, 850, 850, 850}, want: 5},
	} {
		fleet := &structs.Application{Count: 4, Options: structs.Options{Autoscale: &structs.Autoscale{
			Min: 1, Max: 20, Memory: structs.Whole * 7 / 10, ShrinkAfter: new(structs.Duration(0)),
		}}}
		var ready []*structs.Container
		uses := map[string]metrics.Use{}
		for i, used := range slices.Concat(tc.active, tc.draining) {
			c := &structs.Container{Identity: structs.Identity{ID: fmt.Sprint(i)}}
			if i >= len(tc.active) {
				c.Drain = &structs.Drain{}
			}
			ready, uses[c.ID] = append(ready, c), metrics.Use{Resources: structs.Resources{Memory: used * structs.MiB}}
		}
		signals := signalsOfUse(fleet, structs.Resources{CPU: structs.Core, Memory: 1000 * structs.MiB}, ready, uses)
		if v := new(service).judge(fleet, signals, 1); v.count != tc.want {
			t.Errorf("%s: got %+v, want a count of %d", name, v, tc.want)
		}
	}
}

func TestAHoldIsWrittenOnce(t *testing.T) {
	var (
		h        hold
		onRecord string
		got      []string
	)
	for i, reason := range []string{"a", "a", "", "b", "b", "b", "c", "d", ""} {
		onRecord = h.after(reason, onRecord, structs.Time(i))
		got = append(got, onRecord)
	}
	if want := []string{"", "", "", "", "", "b", "b", "b", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyFleetsAndAllowedURLsAreCalled(t *testing.T) {
	var allowed Allowed
	testutil.Must(t, allowed.Add("https://hooks.test:8443/games"))
	for address, want := range map[string]bool{
		"http://scaler.service.consul/a": true, "http://scaler.service.consul:8500/a": false, "http://tag.scaler.service.consul/": false,
		"https://hooks.test:8443/games": true, "https://hooks.test:8443/games/a?b": true, "https://hooks.test:8443/gamesx": false,
		"https://hooks.test:8443/games/%2e%2e/admin": false, "http://hooks.test:8443/games": false, "https://hooks.test/games": false,
	} {
		if _, _, err := allowed.Check(address); (err == nil) != want {
			t.Errorf("%s: got %v, want allowed to be %t", address, err, want)
		}
	}
}

func TestAnswersThatAreNoLoadCountAsMissing(t *testing.T) {
	answers := map[string]string{
		`{"data":{"resultType":"scalar","result":[1,"30"]}}`:               "3 ",
		`{"data":{"resultType":"vector","result":[{"value":[1,"5"]}]}}`:    "0.5 ",
		`{"data":{"resultType":"vector","result":[]}}`:                     "gives no series",
		`{"data":{"resultType":"vector","result":[{},{}]}}`:                "gives 2 series",
		`{"data":{"resultType":"vector","result":[{"value":[1,"NaN"]}]}}`:  "is no load",
		`{"data":{"resultType":"vector","result":[{"value":[1,"+Inf"]}]}}`: "is no load",
		`<html>`:   "not the expected JSON",
		`redirect`: "status 307",
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("query") == "redirect" {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
		fmt.Fprint(w, r.FormValue("query"))
	}))
	defer server.Close()
	var allowed Allowed
	testutil.Must(t, allowed.Add(server.URL))
	ask := func(ca, query string) string {
		got := askPrometheus(t.Context(), newClient(allowed, ca), nil, &structs.Autoscale{Prometheus: server.URL, Query: query, Target: 10})
		return fmt.Sprint(got.needs, " ", got.lacks)
	}
	for answer, want := range answers {
		if got := ask(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})), answer); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", answer, got, want)
		}
	}
	if got := ask("", "1"); !strings.Contains(got, "certificate") {
		t.Errorf("without its CA: got %q", got)
	}
}
