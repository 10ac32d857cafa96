package fsm

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/compat"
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
		leases := structs.Each(s.liveOn(w.Node), func(c *structs.Container) structs.Lease { return c.Lease })
		for set := range setsByTarget.scan(s, underNode(w.Node)) {
			leases = append(leases, set.Move.Lease)
		}
		for _, lease := range leases {
			disk += lease.Disk
			for _, write := range lease.Writes {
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

type stored interface {
	storedTypes() []reflect.Type
	format() int
}

func (t *table[T]) format() int { return t.since }

func (c *Command[In, Out]) format() int { return c.since }

func (*table[T]) storedTypes() []reflect.Type { return []reflect.Type{reflect.TypeFor[T]()} }

func (*Command[In, Out]) storedTypes() []reflect.Type {
	return []reflect.Type{reflect.TypeFor[entry[In]](), reflect.TypeFor[Out]()} // a receipt stores the result
}

// Without a tag, renaming a field would make old logs unreadable.
func TestEveryStoredFieldHasItsOwnTag(t *testing.T) {
	types := []reflect.Type{reflect.TypeFor[snapshotHeader](), reflect.TypeFor[tableHeader]()}
	for _, table := range tables {
		types = append(types, table.(stored).storedTypes()...)
	}
	for _, command := range commands {
		types = append(types, command.(stored).storedTypes()...)
	}
	for _, typ := range types {
		checkTags(t, typ, map[string]bool{})
	}
}

// checkTags is given the names that are taken, since embedded fields share their parent's.
func checkTags(t *testing.T, typ reflect.Type, taken map[string]bool) {
	switch typ.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		checkTags(t, typ.Elem(), taken)
	case reflect.Interface:
		t.Errorf("%s would not decode as the type that was stored", typ)
	case reflect.Struct:
		for field := range typ.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("codec"), ","); {
			case name == "-":
			case name == "" && field.Anonymous:
				checkTags(t, field.Type, taken)
			case name == "" || taken[name] || !field.IsExported():
				t.Errorf("%s.%s must be exported, with a codec tag of its own", typ, field.Name)
			default:
				taken[name] = true
				checkTags(t, field.Type, map[string]bool{})
			}
		}
	}
}

func TestCompatibleStoredFields(t *testing.T) {
	fields := compat.Fields(t, "header", structs.Format1, reflect.TypeFor[Header]())
	for name, table := range tables {
		fields = append(fields, compat.Fields(t, "table "+name, table.(stored).format(), table.(stored).storedTypes()[0])...)
	}
	for kind, command := range commands {
		since, types := command.(stored).format(), command.(stored).storedTypes()
		input, _ := types[0].FieldByName("Input")
		fields = append(fields, compat.Fields(t, fmt.Sprint("command ", kind), since, input.Type)...)
		fields = append(fields, compat.Fields(t, fmt.Sprint("result ", kind), since, types[1])...)
	}
	compat.Versions(t, "fields", fields)
}
