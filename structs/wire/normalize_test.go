package wire

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

func TestRequests(t *testing.T) {
	fleet := structs.Spec{Kind: structs.Fleet, Name: "web", Template: structs.Template{Command: []string{"x"}}}
	on := func(s *structs.NodeService, checks ...*structs.HealthCheck) *Registration {
		return &Registration{Node: structs.Node{Node: "n1", Address: "127.0.0.1"}, Service: s, Checks: checks}
	}
	offer := &structs.Fingerprint{Capacity: structs.Resources{CPU: 1, Memory: 1}, PortRange: structs.PortRange{First: 1, Last: 1}}
	for i, tc := range []struct {
		request interface{ Normalize() error }
		want    string
	}{
		{&KVOp{Verb: KVSet, Key: strings.Repeat("x", MaxKeyBytes), Value: make([]byte, MaxValueBytes)}, "<nil>"},
		{&KVOp{Verb: KVSet, Key: strings.Repeat("x", MaxKeyBytes+1)}, "the limit is 4096"},
		{&KVOp{Verb: KVSet, Key: "a", Value: make([]byte, MaxValueBytes+1)}, "the limit is 524288"},
		{&KVOp{Verb: KVDeleteTree}, "<nil>"},
		{&KVOp{Verb: KVDelete}, "Missing key name"},
		{&KVOp{Key: "a"}, `KV verb "" is not one of`},
		{on(&structs.NodeService{Service: strings.Repeat("x", structs.MaxNameBytes), Port: 65535, Proxy: &structs.Proxy{}}, &structs.HealthCheck{Name: "c", Node: "N1"}), "<nil>"},
		{on(&structs.NodeService{Service: strings.Repeat("x", structs.MaxNameBytes+1)}), "the limit is 512"},
		{on(&structs.NodeService{Service: "a\x00b"}), "control characters"},
		{on(&structs.NodeService{Service: "a", Port: 65536}), "outside 0 to 65535"},
		{on(&structs.NodeService{Service: "a", Weights: structs.Weights{Warning: 1}}), "weights"},
		{on(&structs.NodeService{Service: "a", Owner: structs.OwnedByContainer}), "cannot be registered"},
		{on(&structs.NodeService{Service: "a", Kind: structs.KindConnectProxy}), "DestinationServiceName"},
		{on(nil, nil), "null check"},
		{on(nil, &structs.HealthCheck{Name: "c", Node: "n2"}), `is for node "n2"`},
		{on(nil, &structs.HealthCheck{Name: "c", Status: "fine"}), `status "fine"`},
		{&Registration{Node: structs.Node{Node: "n1"}}, "Must provide address"},
		{&Registration{Node: structs.Node{Node: "n1", ID: strings.Repeat("x", 32)}, SkipNodeUpdate: true}, "not a UUID"},
		{&Submission{}, "apply 1 to 1024"},
		{&Submission{Specs: []structs.Spec{fleet, fleet}}, "defined twice"},
		{&Report{Node: "n1", Fingerprint: offer}, "<nil>"},
		{&Report{Node: "n1", Fingerprint: &structs.Fingerprint{PortRange: offer.PortRange}}, "cannot be"},
		{&Report{Node: "n1", Containers: make([]ContainerReport, MaxReportItems+1)}, "the limit is 512"},
		{&LogQuery{Container: "a", StderrOffset: -1}, "negative"},
	} {
		if err := tc.request.Normalize(); !strings.Contains(fmt.Sprint(err), tc.want) || structs.CodeOf(err) == structs.Internal {
			t.Errorf("case %d: Normalize = %v (%s), want %q", i, err, structs.CodeOf(err), tc.want)
		}
	}
}
