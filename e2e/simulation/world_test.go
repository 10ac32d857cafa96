package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

const (
	dawn = structs.Time(1000 * structs.Hour)
	// maxEvents is far more than a history takes that comes to rest.
	maxEvents = 50_000

	ms     = structs.Millisecond
	second = structs.Second
)

// world is one history. All that happens in it follows from its seed.
type world struct {
	*rand.Rand
	now structs.Time
	// agenda has the next event last.
	agenda []event
	serial int
	// stormy is set while there are faults, and lag is how many of 100 messages are then slow.
	stormy bool
	lag    int
	flaw   flaw

	fsm   *fsm.FSM
	index uint64
	term  uint64
	// leader is nil during an election.
	leader *leader
	nodes  []*node
	users
	witness

	// reached counts what the history came to, and trace is nil unless one is wanted.
	reached map[string]int
	trace   *strings.Builder
}

type event struct {
	at structs.Time
	do func()
}

// violation ends a history.
type violation string

// history runs a storm or a crowd, and the calm after it, and returns the first violation.
func history(seed uint64, f flaw, trace *strings.Builder) (reached map[string]int, err error) {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 0)), now: dawn, fsm: fsm.New(), flaw: f,
		users: newUsers(), witness: newWitness(), reached: map[string]int{}, trace: trace,
	}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case violation:
			reached, err = w.reached, fmt.Errorf("at %s: %s", w.now.Sub(dawn), failure)
		default:
			reached, err = w.reached, fmt.Errorf("at %s: panic: %v\n%s", w.now.Sub(dawn), failure, debug.Stack())
		}
	}()
	if w.found(); f == none && w.oneIn(16) {
		w.crowd()
	} else {
		w.giveWork()
		w.storm()
	}
	for n := 0; len(w.agenda) > 0; n++ {
		if n == maxEvents {
			w.fail("rest: the cluster is still busy after %d events", n)
		}
		next := w.agenda[len(w.agenda)-1]
		w.agenda, w.now = w.agenda[:len(w.agenda)-1], next.at
		next.do()
	}
	w.judgeRest()
	return w.reached, nil
}

func (w *world) fail(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

func (w *world) must(err error) {
	if err != nil {
		w.fail("%v", err)
	}
}

// say adds a line to the trace.
func (w *world) say(who, format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%9.3f  %-7s %s\n", w.now.Sub(dawn).Std().Seconds(), who, fmt.Sprintf(format, args...))
	}
}

// at keeps events of the same time in the order in which they were made.
func (w *world) at(t structs.Time, do func()) {
	t = max(t, w.now)
	i, _ := slices.BinarySearchFunc(w.agenda, t, func(e event, t structs.Time) int { return cmp.Compare(t, e.at) })
	w.agenda = slices.Insert(w.agenda, i, event{t, do})
}

func (w *world) after(d structs.Duration, do func()) { w.at(w.now.Add(d), do) }

// upTo returns whole milliseconds, and at least one.
func (w *world) upTo(d structs.Duration) structs.Duration {
	return ms * structs.Duration(1+w.Int64N(int64(d/ms)))
}

func (w *world) oneIn(n int) bool { return w.IntN(n) == 0 }

// mishap reports whether a message is to be lost or repeated.
func (w *world) mishap() bool { return w.stormy && w.IntN(300) < w.lag }

// delay returns how long a message takes.
func (w *world) delay() structs.Duration {
	if !w.stormy || w.IntN(100) >= w.lag {
		return w.upTo(10 * ms)
	}
	return w.upTo(pick(w, 200*ms, second, 4*second))
}

func (w *world) name(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, w.serial)
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

// pipe delivers in order, until it is closed.
type pipe struct {
	last   structs.Time
	closed bool
}

func (w *world) send(p *pipe, deliver func()) {
	p.last = max(p.last, w.now.Add(w.delay()))
	w.at(p.last, func() {
		if !p.closed {
			deliver()
		}
	})
}

// alarm rings once, at the earliest time that it has been set to.
type alarm struct{ due structs.Time }

func (w *world) set(a *alarm, t structs.Time, ring func()) {
	if t == 0 || a.due != 0 && a.due <= t {
		return
	}
	a.due = t
	w.at(t, func() {
		if a.due == t {
			a.due = 0
			ring()
		}
	})
}
