package main

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

var (
	outageMarking = figure{"From cutting off half the nodes until all those are marked silent", "s"}
	outageCPU     = figure{"The three servers' CPU until then", "s"}
	outageReturn  = figure{"From their return until all their containers are ready", "s"}
)

// outageTrial cuts off half the nodes of a full cluster, and lets them back. No container may be replaced.
func outageTrial(nodes int) func(context.Context, *bench) error {
	return onThousands(nodes, func(ctx context.Context, b *bench, s *simulation, subject string) error {
		nodes := len(s.all)
		fleets, err := s.submit(structs.Fleet, "", 30*nodes)
		if err = cmp.Or(err, s.awaitReady(fleets, 30*nodes)); err != nil {
			return err
		}
		defer b.profileWhole(ctx, s.cluster, "outage")()
		began, before := time.Now(), s.cpu()
		mend := cutOff(s.all[:nodes/2])
		defer mend()
		if err := s.awaitSilent(b, nodes/2); err != nil {
			return err
		}
		b.note(outageMarking, subject, time.Since(began).Seconds())
		b.note(outageCPU, subject, (s.cpu() - before).Seconds())
		began = time.Now()
		mend()
		err = cmp.Or(s.awaitSilent(b, 0), s.awaitCount(fleets, 30*nodes))
		b.note(outageReturn, subject, time.Since(began).Seconds())
		return cmp.Or(err, expectCount("containers that have been started", int(s.placed.Load()), 30*nodes))
	})
}

func cutOff(nodes []*simulatedNode) (mend func()) {
	mends := structs.Each(nodes, (*simulatedNode).cutOff)
	return sync.OnceFunc(func() {
		for _, mend := range mends {
			mend()
		}
	})
}

func (s *simulation) awaitSilent(b *bench, count int) error {
	return eventually(s.ctx, func() error {
		pause(s.ctx, b.span(time.Second/2)) // the list is long
		silent, err := s.silentNodes()
		return cmp.Or(err, expectCount("silent nodes", len(silent), count))
	})
}

func (s *simulation) silentNodes() (names []string, _ error) {
	workers, _, err := rpc.Workers.Call(s.ctx, s.client, &structs.None{}, rpc.Options{})
	for _, w := range workers {
		if w.SilentSince != 0 {
			names = append(names, w.Node)
		}
	}
	return names, err
}
