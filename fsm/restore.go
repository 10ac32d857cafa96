package fsm

import (
	"bytes"
	"cmp"
	"io"
	"reflect"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// A restore goes through the log like any other write: the backup in pieces, then one
// command that swaps the state. So it happens on every server or on none. Raft's own
// restore changes the leader first, which then differs from its peers if it is deposed.

// keepUploads is how long the pieces of an abandoned restore stay.
const keepUploads = structs.Hour

type piece struct {
	wire.BackupPiece
	At structs.Time `codec:"at"`
	structs.RaftIndex
}

// pieces holds one upload at most.
var pieces = newTable("pieces", func(p *piece) string { return sortable(p.Offset) }, nil)

// Upload stores the next piece of a backup. A first piece displaces any other upload, and an empty one ends its own.
var Upload = newCommand(19, "upload a snapshot", 1, func(tx *tx, in *wire.BackupPiece) (structs.None, error) {
	stored := pieces.list(tx.State, "")
	own := len(stored) > 0 && stored[0].Upload == in.Upload
	switch {
	case len(in.Data) == 0 && !own:
		return structs.None{}, nil
	case len(in.Data) == 0 || in.Offset == 0:
		for _, p := range stored {
			pieces.remove(tx, p)
		}
	case !own:
		return structs.None{}, errDisplaced
	}
	if len(in.Data) > 0 {
		pieces.put(tx, &piece{BackupPiece: *in, At: tx.now})
	}
	return structs.None{}, nil
})

var errDisplaced = structs.Errorf(structs.Conflict, "another restore has begun meanwhile, so this one has changed nothing")

// Uploaded reads the named upload into a state of its own.
func (s *State) Uploaded(upload string) (*State, error) {
	var parts []io.Reader
	for p := range pieces.scan(s, "") {
		if p.Upload != upload {
			return nil, errDisplaced
		}
		parts = append(parts, bytes.NewReader(p.Data))
	}
	backup, err := ReadBackup(io.MultiReader(parts...))
	if err == nil && backup.Format() > s.Format() {
		return nil, structs.Errorf(structs.Conflict,
			"the snapshot has format version %d, and the cluster is at %d; upgrade every server first", backup.Format(), s.Format())
	}
	return backup, err
}

// Restore replaces the state with an upload. What is true of the machines, whatever
// the backup says, carries over: who is a member, which containers run, and where their data is.
var Restore = newCommand(20, "restore a snapshot", 1, func(tx *tx, in *wire.Restoring) (out wire.Restored, _ error) {
	backup, err := tx.Uploaded(in.Upload)
	if err != nil {
		return out, err
	}
	// Nothing may fail from here on, since the swap cannot be undone.
	present := tx.share()
	for _, slot := range []int{callers.slot, receipts.slot} {
		backup.trees[slot] = tx.trees[slot]
	}
	backup.trees[pieces.slot] = treeMakers[pieces.slot]()
	ahead := max(backup.index+1, tx.index) - tx.index
	backup.index = tx.index + ahead
	tx.State, tx.replaced = backup, true
	origin := backup.Cluster()
	var foreignAccounts []*structs.Account
	if origin.ID != present.Cluster().ID {
		foreignAccounts = accounts.list(backup, "")
	}

	cluster := new(*present.Cluster())
	cluster.RestoredAt, cluster.RestoredIndex = max(tx.now, cluster.RestoredAt+1), tx.index
	cluster.RestoredFrom, cluster.IndexOffset = in.Upload, cluster.IndexOffset+ahead
	clusters.put(tx, cluster)
	if origin.ID == cluster.ID && origin.Stepped != cluster.Stepped {
		moveWaits(tx, step(cluster.Stepped-origin.Stepped))
	}
	migrate(tx, origin.Format)
	if origin.ID == cluster.ID && !in.Revive && cluster.Format >= structs.Format2 {
		out = keepRevocations(tx, present)
	}
	keepVolumes(tx, present, origin.ID == cluster.ID)
	keepAudit(tx, present, origin.ID == cluster.ID)
	keepRoots(tx, present)
	keepPeerings(tx, present)
	keepMembers(tx, present)
	keepBars(tx, present)
	liftOldForce(tx, present)
	keepContainersThatRun(tx, present, origin.ID == cluster.ID)
	for _, set := range tx.VolumeSets("") {
		unmarkUser(tx, set) // no move outlasts a restore
	}
	keepIntentions(tx, present)
	reviewIntentions(tx)
	for _, pin := range pins.list(present, "") {
		pin = new(*pin)
		pin.Moving = false
		pins.put(tx, pin)
	}
	for _, w := range tx.Workers() {
		reviewVolumesOn(tx, w.Node)
	}
	keepAccounts(tx, present, foreignAccounts)
	return out, nil
})

func keepMembers(tx *tx, present *State) {
	for _, e := range enrolments.list(present, "") {
		enrolments.put(tx, new(*e))
	}
	for _, m := range tx.Members() {
		if present.Member(m.Name) == nil && (tx.Worker(m.Name) == nil || tx.Enrolment(m.Name).Removed()) {
			removeMember(tx, m.Name)
		} else if present.Member(m.Name) == nil {
			absent := *m // it may yet join, with its containers
			absent.Status, absent.Server = structs.MemberFailed, nil
			putMember(tx, absent)
		}
	}
	for _, m := range present.Members() {
		putMember(tx, *m)
	}
}

// liftOldForce keeps a forced stop or a drain's deadline, meant for the containers of its time, from ending those of today.
func liftOldForce(tx *tx, present *State) {
	for _, app := range tx.Applications() {
		if now := present.Application(app.Name); app.Force && (now == nil || !now.Force) {
			app = new(*app)
			app.Force = false
			applications.put(tx, app)
		}
	}
	for _, w := range drainingWorkers.list(tx.State, "") {
		w = new(*w)
		w.Drain = &structs.NodeDrain{Since: w.Drain.Since}
		putWorker(tx, w) // a worker of today gets its own drain back
	}
}

func keepContainersThatRun(tx *tx, present *State, sameCluster bool) {
	var back returns
	for _, now := range present.Workers() {
		w := cmp.Or(workers.edit(tx, structs.Fold(now.Node)), &structs.Worker{Node: now.Node})
		w.Fingerprint, w.Run, w.Sequence, w.LastPort, w.SilentSince = now.Fingerprint, now.Run, now.Sequence, now.LastPort, now.SilentSince
		w.Drain, w.Listed = now.Drain, now.Listed
		putWorker(tx, w)
		for _, c := range tx.liveOn(now.Node) {
			switch known := present.Container(c.ID); {
			case known != nil && known.Ended() && known.Drain != nil && tx.Format() >= structs.Format2: // or its stop would count as a crash
				c = new(*c)
				drain(tx, c, *known.Drain)
				c = new(*c)
				c.Stop = known.Stop
				end(tx, c, known.Process.Exit)
			case known != nil && known.Ended():
				end(tx, new(*c), known.Process.Exit)
			case known == nil:
				lose(tx, new(*c), "node "+now.Node+" no longer had it when a snapshot was restored")
			}
		}
		for _, running := range present.liveOn(now.Node) {
			keepContainer(tx, running, &back)
		}
	}
	for _, w := range tx.Workers() {
		if present.Worker(w.Node) == nil {
			silence(tx, w.Node)
			delist(tx, w.Node)
			recallHolds(tx, present, w.Node, sameCluster)
		}
	}
}

// recallHolds is for a node that has been removed since the backup. Its containers may come back,
// and callers may know their addresses, or have been given another in place of one.
func recallHolds(tx *tx, present *State, node string, sameCluster bool) {
	for _, c := range tx.liveOn(node) {
		c = new(*c)
		c.Claim = yieldKeys(tx, c)
		lost := present.Container(c.ID)
		if sameCluster && tx.Format() >= structs.Format2 { // the present accounts have it, even if its record is gone
			c.AccountedUntil = tx.now
		}
		if lost != nil && lost.WasReady && !c.WasReady {
			c.WasReady, c.Stop = true, nil // any order is given again, with its delay
		}
		if lost != nil && lost.LostClaim != nil && !lost.Process.GameStatus.OlderThan(c.Process.GameStatus) {
			c.Claim, c.Conditions, c.Process = lost.LostClaim, lost.Conditions, lost.Process
			c.Process.Exit = nil
		}
		putContainer(tx, c)
	}
}

// keepContainer carries over all that makes a container held.
func keepContainer(tx *tx, running *structs.Container, back *returns) {
	c := containers.edit(tx, running.ID)
	if c == nil || c.Ended() {
		c = adopt(tx, running.Node, wire.ContainerReport{ID: running.ID, Identity: &running.Identity})
	}
	c.Claim, c.WasReady, c.Conditions, c.Process, c.SilentSince = running.Claim, running.WasReady, running.Conditions, running.Process, running.SilentSince
	c.AccountedUntil = running.AccountedUntil
	c.PolicyIDs, c.InMesh, c.RunOf = running.PolicyIDs, running.InMesh, running.RunOf
	if isMarkedForMove(c) {
		c.Drain = nil // that move was the backup's
	}
	if c.VolumeDir != "" && c.Drain == nil {
		c.Unmarked = running.Unmarked
	}
	if c.MayReturn() && running.Drain == nil {
		back.reinstate(tx, c, c.Process) // its node has come back since
	}
	if c.Notice, c.Stop = running.Notice, running.Stop; running.Drain != nil {
		drain(tx, c, *running.Drain)
	} else {
		putContainer(tx, c)
	}
	if c.SilentSince != 0 && tx.Format() >= structs.Format2 {
		advertise(tx, c, tx.TemplateOf(c)) // its record may be the same, and its node listed in only one of the two states
	}
}

// Disown gives the cluster a new ID, so that it refuses servers that still hold the log
// of the old one. It is for a recovery, which runs without Raft.
func (f *FSM) Disown(id string) {
	if cluster := clusters.edit(&f.tx, clusterKey); cluster != nil {
		cluster.ID = id
		clusters.put(&f.tx, cluster)
		doubtVolumes(&f.tx)
		f.published.Store(f.tx.share())
	}
}

// keepRevocations removes from a restored state the tokens, sessions and locks that have ended in the present one.
func keepRevocations(tx *tx, present *State) (out wire.Restored) {
	list := func(into *[]wire.LeftOut, id, name string) {
		if len(*into) < wire.MaxLeftOut {
			*into = append(*into, wire.LeftOut{ID: id, Name: name})
		} else {
			out.Unlisted++
		}
	}
	for _, token := range tokens.list(tx.State, "") {
		if now := tokens.get(present, token.AccessorID); now == nil || now.SecretID != token.SecretID {
			tokens.remove(tx, token)
			list(&out.Tokens, token.AccessorID, token.Description)
		} else {
			lesser := *token
			lesser.Policies, lesser.Roles = common(token.Policies, now.Policies), common(token.Roles, now.Roles)
			lesser.ServiceIdentities, lesser.NodeIdentities = common(token.ServiceIdentities, now.ServiceIdentities), common(token.NodeIdentities, now.NodeIdentities)
			tokens.put(tx, &lesser)
		}
	}
	for _, session := range sessions.list(tx.State, "") {
		if present.Session(session.ID) == nil {
			ended := *session
			ended.LockDelay = 0 // it began when the session did end, and what is left of it carries over
			endSession(tx, &ended)
			list(&out.Sessions, session.ID, session.Name)
		}
		for _, held := range kvBySession.list(tx.State, under(session.ID)) {
			if kvBySession.get(present, kvBySession.key(held)) == nil {
				released := *held
				released.Session = ""
				putKey(tx, &released)
			}
		}
	}
	for _, delay := range lockDelays.list(present, "") {
		lockDelays.put(tx, new(*delay))
	}
	return out
}

// common returns the rights that a token had then, and has still.
func common[T any](then, now []T) (both []T) {
	for _, had := range then {
		if slices.ContainsFunc(now, func(has T) bool { return reflect.DeepEqual(had, has) }) {
			both = append(both, had)
		}
	}
	return both
}
