package fsm

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// versioned is a table or a command that can say what it has beyond a format.
type versioned interface {
	beyond(s *State, entry []byte) error
}

func (t *table[T]) beyond(s *State, _ []byte) error {
	for row := range t.scan(s, "") {
		since := t.since
		for field := range structs.NewFields(row) {
			since = max(since, field.Since)
		}
		if since > s.Format() {
			return fmt.Errorf("at format %d, table %s has %+v", s.Format(), t.name, row)
		}
	}
	return nil
}

func (c *Command[In, Out]) beyond(s *State, data []byte) error {
	e := entry[In]{Input: new(In)}
	if err := structs.Stored.Unmarshal(data[1:], &e); err != nil {
		return err
	}
	return c.checkFormat(s.Format(), e.Input)
}

// An older server would halt at a snapshot that has anything newer.
func stateKeepsToItsFormat(_, s *State) error {
	for _, t := range tables {
		if s.Format() == FormatVersion {
			break
		}
		if err := t.(versioned).beyond(s, nil); err != nil {
			return err
		}
	}
	return nil
}

func writersAddUp(_, s *State) error {
	for _, w := range s.Workers() {
		leased, counted, disk := map[structs.Write]int{}, map[structs.Write]int{}, structs.Bytes(0)
		for _, c := range s.liveOn(w.Node) {
			disk += c.Disk
			for _, write := range c.Writes {
				leased[write]++
			}
		}
		for _, writers := range w.Writers {
			counted[writers.Write] = writers.Count
		}
		if !maps.Equal(leased, counted) || disk != w.UsedDisk {
			return fmt.Errorf("%s counts %v and %s, and has leased %v and %s", w.Node, counted, w.UsedDisk, leased, disk)
		}
	}
	return nil
}

// oneWriter looks at placements only, as nothingIsGrantedTwice does.
func oneWriter(before, s *State) error {
	for c := range containers.scan(s, "") {
		if before.Container(c.ID) != nil || c.Revision == 0 || s.Epoch() != before.Epoch() {
			continue
		}
		for _, other := range s.liveOn(c.Node) {
			if other.ID != c.ID && slices.ContainsFunc(other.Writes, c.Writes.Exclude) {
				return fmt.Errorf("%s was placed to write %v beside %s, which writes %v", c.ID, c.Writes, other.ID, other.Writes)
			}
		}
	}
	return nil
}

func TestANewFieldWaitsForTheFormat(t *testing.T) {
	t.Parallel()
	in := wire.Submission{Specs: []structs.Spec{{Template: structs.Template{Mounts: []structs.Mount{{Shared: new(false)}}}}}}
	_, err := Submit.Encode(newMachineAt(t, structs.Format1).State(), Header{}, &in)
	if want := "submit applications with shared needs format version 2, and the cluster is at 1; upgrade every server first"; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestAContainerOfFormat1ThatIsGivenUpAndReturnsIsStillTheWriter(t *testing.T) {
	t.Parallel()
	m := newMachineAt(t, structs.Format1)
	for _, line := range []string{"join n", "full-report n", "fleet db mount=/data", "place db-a n", "report n db-a"} {
		m.play(line)
	}
	onItsNode := m.State().Container("db-a").Identity
	m.do(propose(Establish, structs.Cluster{Format: FormatVersion}))
	for _, line := range []string{"silence n", "stop db force", "fleet db mount=/data"} {
		m.play(line)
	}
	if !m.State().Container("db-a").GivenUp() {
		t.Fatal("the container has not been given up")
	}
	m.do(propose(ApplyReport, wire.Report{
		Node: "n", Sequence: m.last, Fingerprint: &m.State().Worker("n").Fingerprint,
		Containers: []wire.ContainerReport{{ID: "db-a", Identity: &onItsNode, Process: structs.Process{StartedAt: 1}}},
	}))
	if got := m.play("place db-b n"); got != "  refused\n" {
		t.Errorf("a second writer was placed:\n%s", got)
	}
}
