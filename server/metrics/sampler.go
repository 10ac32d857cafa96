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
	IsFirst bool
}

// Sample measures the containers of an application, or all for "", by their IDs. Those of a node that does not answer are left out.
func (s *Sampler) Sample(ctx context.Context, nodes []string, application string) map[string]Use {
	uses := map[string]Use{}
	s.keepOnly(nodes)
	s.ask(ctx, nodes, application, func(container string, use Use) { uses[container] = use })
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

// ask follows keepOnly.
func (s *Sampler) ask(ctx context.Context, nodes []string, application string, note func(container string, use Use)) {
	answers := s.Call.read(ctx, nodes, wire.MeterQuery{Application: application})
	for i, node := range nodes {
		before := s.last[node]
		s.last[node] = slices.SortedFunc(slices.Values(answers[i]), byContainer)
		for _, now := range answers[i] {
			var was wire.Meter
			at, known := slices.BinarySearchFunc(before, now, byContainer)
			if known {
				was = before[at]
			}
			if spent, elapsed := now.CPUTime-was.CPUTime, now.Age-was.Age; spent >= 0 && elapsed > 0 { // a sidecar's end, or a step of the clock, spoils one sample
				note(now.Container, Use{structs.Resources{CPU: structs.MilliCPU(float64(spent) / float64(elapsed) * float64(structs.Core)), Memory: now.Memory}, !known})
			}
		}
	}
}

func byContainer(a, b wire.Meter) int { return strings.Compare(a.Container, b.Container) }
