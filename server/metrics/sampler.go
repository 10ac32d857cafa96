package metrics

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// askTimeout is how long the nodes have, between them, to give their readings.
	askTimeout    = 5 * time.Second
	maxNodesAsked = 256
)

// CallNode makes a call to a node, as the dispatcher does.
type CallNode func(ctx context.Context, node string, call wire.NodeCall) (wire.NodeAnswer, error)

// Sampler turns the nodes' readings into rates. It is for one goroutine.
type Sampler struct {
	Call CallNode
	// last has each node's readings, by container.
	last map[string][]wire.Meter
}

// Use is what one container uses. Its CPU is the mean since the sample before, or if IsFirst since it started.
type Use struct {
	structs.Resources
	IsFirst   bool
	container string
}

// Sample measures the containers of an application, or all for "", by their IDs. Those of a node that does not answer are left out.
func (s *Sampler) Sample(ctx context.Context, nodes []string, application string) map[string]Use {
	uses := map[string]Use{}
	s.keepOnly(nodes)
	s.ask(ctx, nodes, application, func(_ string, ofNode []Use) {
		for _, use := range ofNode {
			uses[use.container] = use
		}
	})
	return uses
}

// keepOnly forgets the readings of all other nodes.
func (s *Sampler) keepOnly(nodes []string) {
	kept := make(map[string][]wire.Meter, len(nodes))
	for _, node := range nodes {
		kept[node] = s.last[node]
	}
	s.last = kept
}

func busyNodes(state *fsm.State) (busy []string) {
	for _, w := range state.Workers() {
		if w.SilentSince == 0 && w.Used != (structs.Resources{}) {
			busy = append(busy, w.Node)
		}
	}
	return busy
}

// read returns each node's readings, and none for one that does not answer.
func (call CallNode) read(ctx context.Context, nodes []string, q wire.MeterQuery) [][]wire.Meter {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answers := make([][]wire.Meter, len(nodes))
	var calls errgroup.Group
	calls.SetLimit(maxNodesAsked)
	for i, node := range nodes {
		calls.Go(func() error {
			answer, _ := call(ctx, node, wire.NodeCall{Meters: &q}) // a failure has no readings
			answers[i] = answer.Meters
			return nil
		})
	}
	_ = calls.Wait() // none fails
	return answers
}

// ask follows keepOnly. It gives note each node's uses in the order of their IDs, in a list that is then used again.
func (s *Sampler) ask(ctx context.Context, nodes []string, application string, note func(node string, uses []Use)) {
	var uses []Use
	for i, meters := range s.Call.read(ctx, nodes, wire.MeterQuery{Application: application}) {
		slices.SortFunc(meters, byContainer)
		uses = appendUses(uses[:0], s.last[nodes[i]], meters)
		s.last[nodes[i]] = meters
		note(nodes[i], uses)
	}
}

// appendUses compares two of a node's readings, each in the order of IDs.
func appendUses(uses []Use, before, after []wire.Meter) []Use {
	for _, now := range after {
		for len(before) > 0 && before[0].Container < now.Container {
			before = before[1:]
		}
		var was wire.Meter
		known := len(before) > 0 && before[0].Container == now.Container
		if known {
			was = before[0]
		}
		if spent, elapsed := now.CPUTime-was.CPUTime, now.Age-was.Age; spent >= 0 && elapsed > 0 { // a sidecar's end, or a step of the clock, spoils one sample
			cpu := structs.MilliCPU(float64(spent) / float64(elapsed) * float64(structs.Core))
			uses = append(uses, Use{Resources: structs.Resources{CPU: cpu, Memory: now.Memory}, IsFirst: !known, container: now.Container})
		}
	}
	return uses
}

func byContainer(a, b wire.Meter) int { return strings.Compare(a.Container, b.Container) }
