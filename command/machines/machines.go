// Package machines adds and removes the machines of a pool, for `muster autoscale-nodes`. Its caller holds the pool's lock.
//
// Each step is written to a key before it is taken, so that whoever has the lock next goes on from there.
package machines

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
)

const (
	// maxDraining bounds the machines that are being emptied at once, and maxPrograms the programs that run.
	maxDraining = 8
	maxPrograms = 16
	// maxBackoff is the longest pause after a failure, unless the interval is longer.
	maxBackoff = 5 * time.Minute
)

// Program adds or removes the machine of a node. It ends when ctx does.
type Program func(ctx context.Context, node string) error

// Config says which pool to scale, and how.
type Config struct {
	Client *api.Client
	Query  api.PoolQuery
	// Key is where the steps are kept, and Prefix begins the names of new machines.
	Key, Prefix string
	Min, Max    int
	Add, Remove Program

	Interval, RemoveAfter, JoinTimeout time.Duration
	JobDeadline                        *time.Duration
	Say                                func(format string, args ...any)
}

type scaler struct {
	Config
	ledger *ledger

	// running has the machines for which a program runs, and ended hears how each went.
	running  map[string]context.CancelFunc
	ended    chan outcome
	programs sync.WaitGroup
	// outcomes are those that the ledger has yet to be told.
	outcomes []outcome

	// lacked is how many machines were lacking at the look before, and spareSince is set while there has been one to spare.
	lacked     int
	spareSince time.Time
	// adding paces the new machines, and removing each call to remove one.
	adding   backoff
	removing map[string]backoff
	said     string
}

type outcome struct {
	node string
	of   step
	err  error
}

type backoff struct {
	pause time.Duration
	until time.Time
}

func (b backoff) failed(least time.Duration) backoff {
	pause := max(min(2*b.pause, maxBackoff), least)
	return backoff{pause, time.Now().Add(pause)}
}

// Run works until ctx ends, or the cluster refuses its token. It returns once its programs have ended.
func Run(ctx context.Context, cfg Config) error {
	s := &scaler{Config: cfg, running: map[string]context.CancelFunc{}, ended: make(chan outcome, maxPrograms), removing: map[string]backoff{}}
	ctx, cancel := context.WithCancel(ctx)
	defer s.programs.Wait()
	defer cancel()
	for {
		if err := s.look(ctx); api.CodeOf(err) == api.Denied {
			return err
		} else if err != nil && ctx.Err() == nil {
			s.lacked, s.spareSince = 0, time.Time{}
			s.sayOnce("the pool is left as it is: " + err.Error())
		}
		if !rpc.Sleep(ctx, s.Interval) {
			return nil
		}
	}
}

func (s *scaler) sayOnce(text string) {
	if text != s.said {
		s.said = text
		s.Say("%s", text)
	}
}

func (s *scaler) look(ctx context.Context) (err error) {
	for len(s.ended) > 0 {
		o := <-s.ended
		s.outcomes = append(s.outcomes, o)
		delete(s.running, o.node)
	}
	if s.ledger, err = readLedger(ctx, s.Client, s.Key); err != nil {
		return err
	}
	for ; len(s.outcomes) > 0; s.outcomes = s.outcomes[1:] {
		if err := s.conclude(ctx, s.outcomes[0]); err != nil {
			return err
		}
	}
	q := s.Query
	q.Size, q.Watch = s.ledger.Size, slices.Collect(maps.Keys(s.ledger.Machines))
	plan, err := s.Client.PlanPool(ctx, q)
	if err != nil {
		return err
	}
	if err := s.ledger.setSize(ctx, plan.Size); err != nil {
		return err
	}
	for _, m := range plan.Machines {
		if err := s.advance(ctx, m); err != nil {
			return fmt.Errorf("%s: %w", m.Node, err)
		}
	}
	return s.resize(ctx, plan)
}

func (s *scaler) conclude(ctx context.Context, o outcome) error {
	switch {
	case s.ledger.Machines[o.node].Step != o.of: // it has joined already
	case o.of == adding && o.err != nil:
		s.adding = s.adding.failed(s.Interval)
		s.Say("%s: could not be added: %v; removing what there is of it, and adding none for %s", o.node, o.err, s.adding.pause)
		return s.ledger.set(ctx, o.node, removing)
	case o.of == removing && o.err != nil:
		s.removing[o.node] = s.removing[o.node].failed(s.Interval)
		s.Say("%s: could not be removed: %v; trying again in %s, unless `muster drain -cancel -force %[1]s` keeps it", o.node, o.err, s.removing[o.node].pause)
	case o.of == removing:
		delete(s.removing, o.node)
		return s.ledger.set(ctx, o.node, leaving)
	}
	return nil
}

// advance takes a machine's next step, if that is due.
func (s *scaler) advance(ctx context.Context, m api.Machine) error {
	entry := s.ledger.Machines[m.Node]
	become := func(next step, format string, args ...any) error {
		err := s.ledger.set(ctx, m.Node, next)
		if err == nil {
			s.Say("%s: %s", m.Node, fmt.Sprintf(format, args...))
		}
		return err
	}
	switch step := entry.Step; {
	case step == adding && m.InPool:
		s.adding = backoff{}
		return become(none, "has joined")
	case step == adding && m.Joined:
		s.adding = s.adding.failed(s.JoinTimeout)
		s.Say("%s: has joined without the pool's -node-meta; mend the -add command", m.Node)
		return s.drain(ctx, m.Node)
	case step == adding && time.Since(entry.Since) > s.JoinTimeout:
		s.adding = s.adding.failed(s.Interval)
		return become(removing, "has not joined within %s; removing it", s.JoinTimeout)
	case step == removing && m.Joined && !m.Draining && s.running[m.Node] != nil: // somebody has lifted its bar
		s.running[m.Node]()
	case step == none || step == adding || s.running[m.Node] != nil:
	case step == leaving && !m.Joined:
		return become(none, "is removed")
	case step == leaving && m.Silent && m.Empty:
		if err := s.Client.ForceLeave(ctx, m.Node); err != nil {
			s.sayOnce(fmt.Sprintf("%s: is still listed: %v", m.Node, err))
		}
	case step == leaving && time.Since(entry.Since) > s.JoinTimeout:
		return become(removing, "still runs %s after it was removed; trying again", s.JoinTimeout)
	case step == leaving:
	case step == keeping && m.Barred: // by the last holder of the lock, whose program may be running
		return become(removing, "is barred from work; removing it")
	case step == keeping && m.Draining:
		return s.Client.CancelDrain(ctx, m.Node)
	case step == removing && m.Joined && !m.Draining && (m.Silent || !m.InPool): // it cannot be barred without a drain
		return s.drain(ctx, m.Node)
	case step == keeping || m.Joined && !m.Draining:
		delete(s.removing, m.Node)
		return become(none, "takes work, and is kept")
	case !m.Empty: // it may be gone from the cluster, and still hold the last copy of something
	case step == draining:
		return become(removing, "is empty; removing it")
	case time.Now().After(s.removing[m.Node].until):
		return s.remove(ctx, m.Node)
	}
	return nil
}

// remove destroys a machine only once the cluster has found it empty and barred it from work.
func (s *scaler) remove(ctx context.Context, node string) error {
	if len(s.running) == maxPrograms {
		return nil
	}
	if err := s.Client.BarNode(ctx, node); api.CodeOf(err) == api.Conflict { // as when it has just joined
		s.sayOnce(fmt.Sprintf("%s: is not removed yet: %v", node, err))
		return nil
	} else if err != nil {
		return err
	}
	s.start(ctx, node, removing, s.Remove)
	return nil
}

func (s *scaler) start(ctx context.Context, node string, of step, program Program) {
	ctx, cancel := context.WithTimeout(ctx, s.JoinTimeout)
	s.running[node] = cancel
	s.programs.Go(func() {
		defer cancel()
		s.ended <- outcome{node, of, program(ctx, node)}
	})
}

// drain sets no deadline for what is held, so it ends no match.
func (s *scaler) drain(ctx context.Context, node string) error {
	if err := s.ledger.set(ctx, node, draining); err != nil {
		return err
	}
	return s.Client.DrainWith(ctx, node, api.Deadlines{Jobs: s.JobDeadline})
}

func (s *scaler) resize(ctx context.Context, plan api.PoolPlan) error {
	var (
		inService, coming, all int
		emptying, reusable     []string
	)
	for _, m := range plan.Machines {
		step := s.ledger.Machines[m.Node].Step
		if m.InPool || step != none {
			all++
		}
		switch {
		case step == adding || step == keeping:
			coming++
		case step == draining:
			if emptying = append(emptying, m.Node); m.InPool && !m.Silent && !m.Barred {
				reusable = append(reusable, m.Node)
			}
		case m.InService && step == none:
			inService++
		}
	}
	// A lack must show twice, since work waits for a moment while others' room is taken back for it.
	lacking, why := min(plan.Lacks, s.lacked)-coming, plan.Why
	if s.lacked = plan.Lacks; s.Min-inService-coming > lacking {
		lacking, why = s.Min-inService-coming, fmt.Sprintf("the pool has %d of its -min of %d", inService, s.Min)
	}
	if plan.Spare == "" || inService <= s.Min || coming > 0 {
		s.spareSince = time.Time{}
		return s.grow(ctx, lacking, reusable, all, why)
	}
	if s.spareSince.IsZero() {
		s.spareSince = time.Now()
	} else if time.Since(s.spareSince) >= s.RemoveAfter && len(emptying) < maxDraining && s.ledger.Machines[plan.Spare].Step == none {
		s.Say("%s: draining it, since the other %d can take its work", plan.Spare, inService-1)
		return s.drain(ctx, plan.Spare)
	}
	return nil
}

// grow takes back the machines that it was draining before it pays for new ones.
func (s *scaler) grow(ctx context.Context, lacking int, reusable []string, all int, why string) error {
	for ; lacking > 0 && len(reusable) > 0; lacking, reusable = lacking-1, reusable[1:] {
		s.Say("%s: cancelling its drain, since %s", reusable[0], why)
		if err := s.ledger.set(ctx, reusable[0], keeping); err != nil {
			return err
		} else if err := s.Client.CancelDrain(ctx, reusable[0]); err != nil {
			return err
		} else if err := s.ledger.set(ctx, reusable[0], none); err != nil {
			return err
		}
	}
	for ; lacking > 0 && len(s.running) < maxPrograms && time.Now().After(s.adding.until); lacking, all = lacking-1, all+1 {
		if all >= s.Max {
			s.sayOnce(fmt.Sprintf("the pool lacks machines, but has its -max of %d; raise that", s.Max))
			return nil
		}
		node := s.Prefix + "-" + strings.ToLower(rand.Text()[:8])
		if err := s.ledger.set(ctx, node, adding); err != nil {
			return err
		}
		s.sayOnce(fmt.Sprintf("%s: adding it, since %s", node, why))
		s.start(ctx, node, adding, s.Add)
	}
	return nil
}
