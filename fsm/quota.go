package fsm

import (
	"maps"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

func (s *State) bounds(q *structs.Queue) structs.Allotment {
	path := structs.Each(pathOf(q.Name), func(name string) *structs.QueueSpec { return &s.Queue(name).QueueSpec })
	if q.PoolCapacity != nil {
		return structs.Allot(path, *q.PoolCapacity)
	}
	return structs.Allot(path, s.capacity())
}

// countedByQueue has a dot after each name, as unfinishedByQueue has, and then the kind.
var countedByQueue = newCounts(containers, func(c *structs.Container) (string, map[string]int) {
	if len(c.Counted) == 0 || !c.Charged() {
		return "", nil
	}
	return under(c.Queue + "."), c.Counted
}, func(a, b *structs.Container) bool {
	return a.Queue == b.Queue && a.Charged() == b.Charged() && maps.Equal(a.Counted, b.Counted)
})

// usedBy returns the room of the charged containers in a queue and below it.
func (s *State) usedBy(q *structs.Queue) structs.Quantity {
	used := structs.Quantity{Resources: q.Used}
	for key, n := range countedByQueue.scan(s, q.Name+".") {
		_, kind, _ := strings.Cut(key, "\x00")
		used = used.Plus(structs.Quantity{Counted: map[string]int{kind: int(n)}})
	}
	return used
}

// passesMax returns the queue, at or above the named one, that more would take past its max, or nil.
func (s *State) passesMax(queue string, more structs.Quantity) *structs.Queue {
	for name := range structs.QueuePath(queue) {
		if q := s.Queue(name); q.Capped() && !s.usedBy(q).Plus(more).For(more).Within(s.bounds(q).Max) {
			return q
		}
	}
	return nil
}

// recharge keeps the queues' accounts in step with a change to a container.
func recharge(tx *tx, before, after *structs.Container) {
	was, is := before != nil && before.Charged(), after.Charged()
	if was && is && before.Queue == after.Queue {
		return
	}
	if was {
		charge(tx, before.Queue, structs.Resources{}.Minus(before.Resources))
	}
	if is {
		charge(tx, after.Queue, after.Resources)
	}
}

func charge(tx *tx, queue string, amount structs.Resources) {
	for name := range structs.QueuePath(queue) {
		q := queues.edit(tx, name)
		q.Used = q.Used.Plus(amount)
		queues.put(tx, q)
	}
}

// checkLeaf makes sure that applications can be in the queue.
func (s *State) checkLeaf(queue string) error {
	if s.Queue(queue) == nil {
		return s.noSuchQueue(structs.Invalid, queue)
	}
	if child := s.firstChild(queue); child != nil {
		return structs.Errorf(structs.Invalid, "queue %q has children, and work goes in a queue that has none; pick one such as %q", queue, child.Name)
	}
	return nil
}

// backlog counts unfinished applications, and the containers that they lack.
type backlog struct{ applications, missing int }

func (b backlog) Plus(c backlog) backlog {
	return backlog{b.applications + c.applications, b.missing + c.missing}
}

func (b backlog) Minus(c backlog) backlog {
	return backlog{b.applications - c.applications, b.missing - c.missing}
}

// unfinishedByQueue has a dot after each name, so that a queue's key is a prefix of those below it.
var unfinishedByQueue = newTally(applications, func(app *structs.Application) (string, backlog) {
	if !app.HasWorkAhead() {
		return "", backlog{}
	}
	return app.Queue + ".", backlog{1, app.Missing}
})

// unfinishedIn counts in a queue and below it.
func (s *State) unfinishedIn(queue string) backlog { return unfinishedByQueue.total(s, queue+".") }

// stoppedAbove returns the stopped queue at or above the named one, or nil.
func (s *State) stoppedAbove(queue string) *structs.Queue {
	for name := range structs.QueuePath(queue) {
		if q := s.Queue(name); q.Stopped {
			return q
		}
	}
	return nil
}

// admit says why an application may not begin work in its queue.
func (s *State) admit(app *structs.Application) error {
	if q := s.stoppedAbove(app.Queue); q != nil {
		return structs.Errorf(structs.Conflict,
			"queue %q is stopped, so it does not take %s %q; use another queue, or apply this one without stopped", q.Name, app.Kind, app.Name)
	}
	for name := range structs.QueuePath(app.Queue) {
		limit := s.Queue(name).MaxApplications
		if limit == 0 {
			continue
		}
		others := s.unfinishedIn(name).applications
		if stored := s.Application(app.Name); stored != nil && stored.HasWorkAhead() && strings.HasPrefix(stored.Queue+".", name+".") {
			others--
		}
		if others >= limit {
			return structs.Errorf(structs.Conflict, "queue %q has %s and max_applications = %d, so it does not take %s %q; wait for one to end, or raise the limit",
				name, structs.Plural(others, "unfinished application"), limit, app.Kind, app.Name)
		}
	}
	return nil
}

// enterQueue admits an application that is new to its queue or to work, and brings its containers along.
func enterQueue(tx *tx, before, app *structs.Application) error {
	moved := before.Queue != app.Queue
	if app.Unfinished() && (moved || !before.Unfinished()) {
		if err := tx.admit(app); err != nil {
			return err
		}
	}
	if !moved {
		return nil
	}
	earlier := tx.usedBy(tx.Queue(app.Queue))
	for _, c := range tx.LiveContainers(app.Name) {
		if err := tx.checkTies(c, app); err != nil {
			return err
		}
		c = new(*c)
		c.Queue, c.Notice = app.Queue, nil
		putContainer(tx, c)
	}
	brought := tx.usedBy(tx.Queue(app.Queue)).Minus(earlier)
	if q := tx.passesMax(app.Queue, brought.Times(0)); q != nil && !brought.IsZero() {
		return structs.Errorf(structs.Conflict, "%s %q uses %s, which would take queue %q past its max; raise that, or shrink or stop the %[1]s first",
			app.Kind, app.Name, brought, q.Name)
	}
	return nil
}

// checkTies keeps a container from taking a tied path along to another queue.
func (s *State) checkTies(c *structs.Container, moved *structs.Application) error {
	w, template := s.Worker(c.Node), s.TemplateOf(c)
	if w == nil || len(w.Allows.Ties) == 0 || template == nil {
		return nil
	}
	paths := structs.Demands{Paths: template.Demands().Paths}
	if refusal := w.Allows.Lacks(paths.In(moved.Queue)); refusal != structs.Fits {
		return structs.Errorf(structs.Conflict, "%s %q cannot move while %s is on node %s, %s; stop the %[1]s first", moved.Kind, moved.Name, c.ID, c.Node, refusal)
	}
	return nil
}
