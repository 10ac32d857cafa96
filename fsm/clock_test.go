package fsm

import (
	"bytes"
	"fmt"
	"reflect"
	"regexp"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() {
	moves = append(moves, weightedMove{1, func(g *generator) proposal { return propose(StepClock, pick(g, structs.Hour, -5*structs.Minute)) }})
	invariants = append(invariants, aStepMovesEveryWait)
}

// dates are the stored times that a step of the clock leaves alone. A new one is listed here, or moved by StepClock.
var dates = regexp.MustCompile(`^(cluster\.(CreatedAt|RestoredAt)|marks\.At|tokens\..*|audit\.Time|checks\.RecordedAt|intentions\..*|roots\..*|peerings\.Expires|secrets\.UpdatedAt|revisions\.CreatedAt|applications\.(FiredAt|Events\..*)|containers\.Process\..*)$`)

// times returns each time that is set in a row, by the row's key and the field's path.
func (t *table[T]) times(s *State) map[[2]string]structs.Time {
	found := map[[2]string]structs.Time{}
	var walk func(key, path string, v reflect.Value)
	walk = func(key, path string, v reflect.Value) {
		switch v = reflect.Indirect(v); {
		case !v.IsValid() || v.IsZero():
		case v.Type() == reflect.TypeFor[structs.Time]():
			found[[2]string{key, path}] = structs.Time(v.Int())
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				walk(key, path+"."+v.Type().Field(i).Name, v.Field(i))
			}
		case v.Kind() == reflect.Slice:
			for i := range v.Len() {
				walk(key, fmt.Sprint(path, ".", i), v.Index(i))
			}
		}
	}
	for row := range t.scan(s, "") {
		walk(t.key(row), t.name, reflect.ValueOf(row))
	}
	return found
}

func aStepMovesEveryWait(before, after *State) error {
	by := after.Stepped() - before.Stepped()
	if by == 0 {
		return nil
	}
	for name, stored := range tables {
		table := stored.(interface {
			times(*State) map[[2]string]structs.Time
		})
		now := table.times(after)
		for field, was := range table.times(before) {
			want := max(was.Add(by), 1)
			if dates.MatchString(field[1]) {
				want = was
			}
			// The command itself renews its caller, and the marks of its topics.
			if now[field] != want && name != "marks" && (name != "callers" || now[field] < want) {
				return fmt.Errorf("a step of %s moved %s of %q by %s", by, field[1], field[0], now[field].Sub(was))
			}
		}
	}
	return nil
}

func TestWaitsKeepTheirLengthsAcrossAStep(t *testing.T) {
	t.Parallel()
	for _, by := range []structs.Duration{structs.Hour, -structs.Hour} {
		m := newMachine(t)
		m.now += structs.Time(structs.Hour)
		lock := func(session string) proposal {
			return propose(ApplyKV, wire.KVOp{Verb: wire.KVLock, Key: "k", Session: session})
		}
		const first, second = "00000000-0000-0000-0000-000000000001", "00000000-0000-0000-0000-000000000002"
		m.do(setMember("n1", structs.MemberAlive))
		for _, id := range []string{first, second} {
			m.do(propose(CreateSession, structs.Session{ID: id, Node: "n1", LockDelay: structs.Minute}))
		}
		m.do(lock(first), propose(DestroySession, wire.SessionID{ID: first}))

		// These two were on their way to the log.
		write, decision := m.encode(Header{}, lock(second)), m.encode(Header{Term: testTerm}, propose(StepClock, by))
		takeover, done := m.Watch(Takeovers)
		m.do(propose(StepClock, by))
		if done(); !fired(takeover) {
			t.Errorf("a step of %s does not have the leader take over afresh", by)
		}
		if m.Apply(m.next(decision)); m.State().Stepped() != by {
			t.Errorf("a decision from before a step of %s was carried out", by)
		}
		m.Apply(m.next(write))
		m.now += structs.Time(structs.Minute - 1)
		if m.do(lock(second)); kv.get(m.State(), "k").Session != "" {
			t.Errorf("a step of %s cut a lock delay short", by)
		}
		m.now++
		if m.do(lock(second)); kv.get(m.State(), "k").Session != second {
			t.Errorf("a step of %s made a lock delay longer", by)
		}
	}
}

func TestARestoreKeepsTheStepsSinceItsBackup(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.do(submitOne(structs.Spec{Kind: structs.Job, Name: "a", Template: structs.Template{Command: []string{"true"}}}))
	var backup bytes.Buffer
	if err := m.State().WriteBackup(&backup); err != nil {
		t.Fatal(err)
	}
	m.do(propose(StepClock, structs.Hour))
	want := m.State().Application("a").CreatedAt
	m.do(propose(Upload, wire.BackupPiece{Upload: "u", Data: backup.Bytes()}), propose(Restore, wire.Restoring{Upload: "u"}))
	if got := m.State().Application("a").CreatedAt; m.State().Cluster().RestoredFrom != "u" || got != want {
		t.Errorf("the restore from %q moved a time by %s", m.State().Cluster().RestoredFrom, got.Sub(want))
	}
}
