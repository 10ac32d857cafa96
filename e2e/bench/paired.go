package main

import (
	"fmt"

	"github.com/muster-cluster/muster/structs"
)

// contender is one of two clusters whose costs are compared.
type contender struct {
	*cluster
	subject string
	// work takes that many steps.
	work func(steps int) error
}

// compareCosts notes each cluster's mean CPU for a step. They take short turns, since the machine's speed drifts by more than
// they differ. All their CPU counts, whoever's turn it is, and the turns should span several collections of the larger heap.
func (b *bench) compareCosts(f figure, turns, steps int, pair []contender) error {
	turns, steps = max(turns/b.shrink, 1), b.size(steps)
	before := structs.Each(pair, contender.cpu)
	for turn := range turns * len(pair) {
		if err := pair[turn%len(pair)].work(steps); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	for i, c := range pair {
		b.note(f, c.subject, float64((c.cpu()-before[i]).Microseconds())/float64(turns*steps))
	}
	return nil
}

func oneByOne(step func() error) func(steps int) error {
	return func(steps int) (err error) {
		for i := 0; i < steps && err == nil; i++ {
			err = step()
		}
		return err
	}
}
