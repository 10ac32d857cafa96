package fsm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// issuer is the one record from which application IDs and signed secrets come.
type issuer struct {
	Key        structs.SigningKey `codec:"key,omitempty"`
	LastNumber int                `codec:"last_number,omitempty"`
	// Unused holds the latest numbers that no application has had. Each serves once, since a master's secret follows from it.
	Unused []int `codec:"unused,omitempty"`
	structs.RaftIndex
}

const maxUnusedIDs = 4096

var issuers = newTable("issuer", func(*issuer) string { return clusterKey }, nil)

func (s *State) issuer() issuer { return *cmp.Or(issuers.get(s, clusterKey), &issuer{}) }

// SigningKey returns the cluster's key, which is empty until something first needs it.
func (s *State) SigningKey() structs.SigningKey { return s.issuer().Key }

// SetSigningKey gives the cluster its key, unless it has one.
var SetSigningKey = newCommand(41, "set the signing key", 1, func(tx *tx, key *structs.SigningKey) (structs.None, error) {
	if i := tx.issuer(); len(i.Key) == 0 {
		i.Key = *key
		issuers.put(tx, &i)
	}
	return structs.None{}, nil
})

// errNoKey follows a restore that came between the leader's look at the key and its command.
var errNoKey = structs.Errorf(structs.Unavailable, "the cluster has no signing key yet; try again")

// lastApplicationID has the epoch in it, so that no ID repeats when a restore sets the count back.
func (s *State) lastApplicationID() structs.ApplicationID {
	return structs.ApplicationID{Cluster: structs.Time(s.Epoch()).Std().UnixMilli(), Number: s.issuer().LastNumber}
}

// NewApplication issues an ID.
var NewApplication = newCommand(42, "issue an application ID", 1, func(tx *tx, _ *structs.None) (wire.NewApplication, error) {
	i := tx.issuer()
	i.LastNumber++
	i.Unused = slices.Concat(i.Unused[max(len(i.Unused)+1-maxUnusedIDs, 0):], []int{i.LastNumber})
	issuers.put(tx, &i)
	return wire.NewApplication{ID: tx.lastApplicationID(), Sizes: tx.Sizes()}, nil
})

// SubmitExternal creates an application that brings its own master. Its owner's repeat does nothing.
var SubmitExternal = newCommand(43, "submit an outside application", 1, func(tx *tx, in *wire.ExternalSpec) (structs.None, error) {
	i := tx.issuer()
	unused := slices.Index(i.Unused, in.ID.Number)
	switch known, last := tx.Application(in.ID.Name()), tx.lastApplicationID(); {
	case known != nil && known.External != nil && known.User == in.User:
		return structs.None{}, nil
	case known != nil:
		return structs.None{}, structs.Errorf(structs.Conflict, "%s is taken; get a new ID", in.ID)
	case in.ID.Cluster != last.Cluster || in.ID.Number < 1 || in.ID.Number > last.Number:
		return structs.None{}, structs.Errorf(structs.Invalid, "this cluster has not issued %s; get a new ID first", in.ID)
	case unused < 0:
		return structs.None{}, structs.Errorf(structs.Conflict, "%s has been used, or was issued too long ago; get a new ID", in.ID)
	case len(tx.SigningKey()) == 0:
		return structs.None{}, errNoKey
	}
	app := &structs.Application{
		Name: in.ID.Name(), Kind: structs.External, Queue: in.Queue, User: in.User, Priority: in.Priority, Options: structs.Options{LostAfter: structs.DefaultLostAfter},
		Placing: structs.Placing{Constraints: in.Constraints}, External: &structs.ExternalState{ExternalSettings: in.ExternalSettings, Epoch: tx.Epoch()},
		Revision: 1, Attempt: 1, CreatedAt: tx.now,
	}
	if err := tx.checkLeaf(app.Queue); err != nil {
		return structs.None{}, err
	}
	if err := tx.admit(app); err != nil {
		return structs.None{}, err
	}
	i.Unused = slices.Concat(i.Unused[:unused], i.Unused[unused+1:])
	issuers.put(tx, &i)
	revisions.put(tx, &structs.Revision{Application: app.Name, Number: app.Revision, Template: in.Master.Whole(), Cause: "submitted", CreatedAt: tx.now})
	note(tx, app, "submitted")
	putDesired(tx, app)
	return structs.None{}, nil
})

// KillExternal stops an external application, and does nothing to one that has ended.
var KillExternal = newCommand(44, "kill an outside application", 1, func(tx *tx, in *wire.Killing) (structs.None, error) {
	app := tx.External(in.ID)
	if app == nil {
		return structs.None{}, structs.NoSuchExternal(in.ID)
	}
	if app.Unfinished() {
		app = editExternal(app)
		what := "killed"
		if in.User != "" {
			what = fmt.Sprintf("killed by user %q", in.User)
		}
		app.Stopped, app.External.Diagnostics = true, cmp.Or(in.Diagnostics, what)
		note(tx, app, "%s", what)
		putDesired(tx, app)
	}
	return structs.None{}, nil
})

// External returns the application with that ID, or nil.
func (s *State) External(id structs.ApplicationID) *structs.Application {
	if app := s.Application(id.Name()); app != nil && app.External != nil {
		return app
	}
	return nil
}

// editExternal returns a copy of an external application to change and put.
func editExternal(app *structs.Application) *structs.Application {
	app = new(*app)
	app.External = new(*app.External)
	return app
}

// ExternalTopic covers an external application.
func ExternalTopic(id *structs.ApplicationID) Topic { return ApplicationTopic(id.Name()) }

// ApplicationReport describes an external application, or returns nil if there is none.
func (s *State) ApplicationReport(id *structs.ApplicationID) *view.ApplicationReport {
	app := s.External(*id)
	if app == nil {
		return nil
	}
	report := s.reportOf(app)
	if app.External.Unmanaged && app.Unfinished() {
		report.Secret = s.SigningKey().Secret(app.AttemptID().String())
	}
	return &report
}

// ApplicationReports describes every external application.
func (s *State) ApplicationReports() (reports []view.ApplicationReport) {
	for app := range applications.scan(s, "") {
		if app.External != nil {
			reports = append(reports, s.reportOf(app))
		}
	}
	return reports
}

func (s *State) reportOf(app *structs.Application) view.ApplicationReport {
	report := view.ReportOf(app, s.LiveContainers(app.Name))
	if master := s.masterOf(app); master != nil {
		report.Master = new(view.ReportOfGrant(master))
	}
	return report
}

// NodeReports describes the nodes that take work, by name.
func (s *State) NodeReports() (reports []view.NodeReport) {
	for w := range workers.scan(s, "") {
		reports = append(reports, s.NodeReport(w))
	}
	return reports
}

// NodeReport describes one worker.
func (s *State) NodeReport(w *structs.Worker) view.NodeReport {
	return view.NodeReport{
		Node: w.Node, Address: w.Address, Rack: w.Rack(), Used: w.Used, Capacity: w.Capacity, Containers: len(s.liveOn(w.Node)), Trouble: w.Trouble(),
		Meta: w.Meta,
	}
}

// Sizes returns the bounds of a container.
func (s *State) Sizes() structs.Sizes {
	sizes := structs.Sizes{Min: structs.Resources{CPU: 1, Memory: structs.MiB}}
	for w := range workers.scan(s, "") {
		sizes.Max = structs.Resources{CPU: max(sizes.Max.CPU, w.Capacity.CPU), Memory: max(sizes.Max.Memory, w.Capacity.Memory)}
	}
	return sizes
}

// Headroom returns how much more a queue could have now: what is free or guaranteed to it, within every max above it.
func (s *State) Headroom(queue string) (room structs.Resources) {
	pool := s.WithPool(nil, queue)
	for w := range workers.scan(s, "") {
		if w.Trouble() == structs.Fits && w.Meets(pool) {
			room = room.Plus(w.Available())
		}
	}
	owed := s.bounds(s.Queue(queue)).Guarantee.Resources.Minus(s.Queue(queue).Used)
	room = structs.Resources{CPU: max(room.CPU, owed.CPU), Memory: max(room.Memory, owed.Memory)}
	for name := range structs.QueuePath(queue) {
		left := s.bounds(s.Queue(name)).Max.Resources.Minus(s.Queue(name).Used)
		room = structs.Resources{CPU: max(min(room.CPU, left.CPU), 0), Memory: max(min(room.Memory, left.Memory), 0)}
	}
	return room
}
