package fsm

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestDamagedSnapshotIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.do(setKey("a", "1"), addService("n1", "db"))
	good, state := saved(t, m.State()), m.State()
	damaged := map[string][]byte{"with a byte added": append(slices.Clone(good), 0)}
	for i := range good {
		altered := slices.Clone(good)
		altered[i] ^= 1 << (i % 8)
		damaged[fmt.Sprint("altered at ", i)], damaged[fmt.Sprint("cut at ", i)] = altered, good[:i]
	}
	for how, snapshot := range damaged {
		if err := restore(m.FSM, snapshot); err == nil || !strings.Contains(err.Error(), "snapshot") || m.State() != state {
			t.Fatalf("restoring a snapshot %s: %v", how, err)
		}
	}
	if m.do(setKey("b", "2")); len(m.State().KV(&wire.KVQuery{Prefix: true})) != 2 {
		t.Error("the machine did not go on from its own state")
	}
}

func TestNewerSnapshotIsRefused(t *testing.T) {
	s := newState()
	clusters.swap(s, nil, &structs.Cluster{Format: FormatVersion + 1})
	testutil.ErrorContains(t, restore(New(), saved(t, s)), "use a newer muster")
}

var errDiskFull = errors.New("disk full")

// sink fails one of its writes, counted from 1.
type sink struct {
	bytes.Buffer
	failAt, writes int
	ended          []string
}

func (s *sink) ID() string    { return "test" }
func (s *sink) Close() error  { s.ended = append(s.ended, "closed"); return nil }
func (s *sink) Cancel() error { s.ended = append(s.ended, "cancelled"); return nil }

func (s *sink) Write(p []byte) (int, error) {
	if s.writes++; s.writes == s.failAt {
		return 0, errDiskFull
	}
	return s.Buffer.Write(p)
}

func TestPersistFailsAtEachWriteInTurn(t *testing.T) {
	m := newMachine(t)
	for i := range 10 {
		m.do(setKey(fmt.Sprint(i), strings.Repeat("x", 3000)))
	}
	want := saved(t, m.State())
	snapshot, err := m.Snapshot()
	testutil.Must(t, err)
	m.do(setKey("later", "is not in the snapshot"))
	var whole sink
	if err := snapshot.Persist(&whole); err != nil || !bytes.Equal(whole.Bytes(), want) || !slices.Equal(whole.ended, []string{"closed"}) {
		t.Fatalf("Persist = %v, wrote %d of %d bytes, and the sink was %v", err, whole.Len(), len(want), whole.ended)
	}
	for i := range whole.writes {
		s := &sink{failAt: i + 1}
		if err := snapshot.Persist(s); !strings.Contains(fmt.Sprint(err), errDiskFull.Error()) || !slices.Equal(s.ended, []string{"cancelled"}) {
			t.Errorf("write %d failed: Persist = %v, and the sink was %v", s.failAt, err, s.ended)
		}
	}
}

func TestWhatIsUnknownHaltsTheMachine(t *testing.T) {
	newField, err := structs.Stored.Marshal(map[string]map[string]string{"input": {"verb": "set", "key": "a", "lease": "x"}})
	testutil.Must(t, err)
	for want, data := range map[string][]byte{
		"it is empty":            nil,
		"command 254 is unknown": {254},
		"write a key":            {ApplyKV.kind},
		"lease":                  append([]byte{ApplyKV.kind}, newField...),
		"raises the cluster":     newMachine(t).encode(Header{}, propose(Establish, structs.Cluster{Format: FormatVersion + 1})),
	} {
		m := newMachine(t)
		responses := m.ApplyBatch([]*raft.Log{m.next(data), m.next(m.encode(Header{}, setKey("a", "1")))})
		_, err := ApplyKV.Result(responses[1])
		for _, part := range []string{"log entry 3", want, "run the same version"} {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Fatalf("the next entry got %v, which lacks %q", err, part)
			}
		}
		if _, err := m.Snapshot(); err == nil || len(m.Halted()) != 1 || kv.size(m.State()) != 0 {
			t.Errorf("%s: the machine went on", want)
		}
	}
}

func TestEncodeRefuses(t *testing.T) {
	future := &Command[structs.None, structs.None]{name: "fly", since: FormatVersion + 1}
	if _, err := future.Encode(newMachine(t).State(), Header{}, &structs.None{}); structs.CodeOf(err) != structs.Conflict {
		t.Errorf("a command newer than the cluster: %v", err)
	}
	if _, err := ApplyKV.Encode(newState(), Header{}, &wire.KVOp{Value: make([]byte, MaxCommandBytes)}); structs.CodeOf(err) != structs.TooLarge {
		t.Errorf("an outsized command: %v", err)
	}
}

// checkLoad gives a snapshot the right checksum, so that whatever can be decoded is accepted.
func checkLoad(t *testing.T, unsealed []byte) {
	sum := sha256.Sum256(unsealed)
	s, err := Load(bytes.NewReader(slices.Concat(unsealed, sum[:])))
	if err != nil {
		if !strings.Contains(err.Error(), "snapshot") {
			t.Errorf("the error does not say what is wrong: %v", err)
		}
		return
	}
	if s.Format() > FormatVersion {
		return
	}
	written := saved(t, s)
	if again, err := Load(bytes.NewReader(written)); err != nil || !bytes.Equal(saved(t, again), written) {
		t.Errorf("a state that was read does not survive being written: %v", err)
	}
}

// FuzzSnapshot overwrites a part of a busy cluster's snapshot.
func FuzzSnapshot(f *testing.F) {
	for i := range uint(40) {
		for _, patch := range []string{"\xc0", "\x80", "\xdd\xff\xff\xff\xff", "\xdb\x7f\xff\xff\xff"} {
			f.Add(i*i*11, []byte(patch))
		}
	}
	var good []byte
	f.Fuzz(func(t *testing.T, at uint, patch []byte) {
		if good == nil {
			h := newHistory(t, 1)
			for range 400 {
				h.advance()
			}
			good = saved(t, h.State())
		}
		damaged := slices.Clone(good[:len(good)-sha256.Size])
		copy(damaged[at%uint(len(damaged)):], patch)
		checkLoad(t, damaged)
	})
}

func FuzzSnapshotRow(f *testing.F) {
	for name := range tables {
		f.Add(name, []byte("\x80"))
		f.Add(name, []byte("\xc0"))
	}
	f.Fuzz(func(t *testing.T, table string, row []byte) {
		header, _ := structs.Stored.Marshal(snapshotHeader{Format: FormatVersion, Tables: 1}) // plain fields cannot fail
		rows, _ := structs.Stored.Marshal(tableHeader{Name: table, Rows: 1})
		checkLoad(t, slices.Concat([]byte(snapshotMagic), header, rows, row))
	})
}
