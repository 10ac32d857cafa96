package fsm

import (
	"errors"
	"fmt"

	"github.com/muster-cluster/muster/structs"
)

// FormatVersion is the newest format of log entries and snapshots that this build knows.
const FormatVersion = structs.FormatVersion

// MaxCommandBytes bounds a log entry, since Raft batches by count and not by size.
const MaxCommandBytes = 4 << 20

// ErrStaleTerm refuses a decision that was made by an earlier leadership.
var ErrStaleTerm = errors.New("the leader changed while this was being decided")

// Header is what the leader adds to each command.
type Header struct {
	Time structs.Time `codec:"time"`
	// Stepped is the sum of the clock's steps when Time was read. A step since then moves Time, or refuses a decision.
	Stepped structs.Duration `codec:"stepped,omitempty" since:"2"`
	// Term, if set, must be the term of the entry. The leader's loops set it.
	Term uint64 `codec:"term,omitempty"`
	// Epoch, if set, must be that of the state, so that no decision outlives a restore.
	Epoch uint64 `codec:"epoch,omitempty"`
	// Call, if set, makes a repeat of the command return the first result.
	Call *structs.CallID `codec:"call,omitempty"`
	// Audit, if set, is added to the trail with the command's outcome.
	Audit *structs.AuditRecord `codec:"audit,omitempty" since:"2"`
}

// entry is a log entry after its first byte, which is the command's kind.
type entry[In any] struct {
	Header
	Input *In `codec:"input"`
}

// Command is one kind of log entry.
type Command[In, Out any] struct {
	kind  byte
	name  string
	since int
	apply func(*tx, *In) (Out, error)
}

type result[Out any] struct {
	value Out
	err   error
}

type runner interface {
	// run applies an entry and returns a result for the proposer. An error means
	// that the entry cannot be read, and that this server must stop.
	run(tx *tx, index, term uint64, body []byte) (any, error)
}

var commands = map[byte]runner{}

// newCommand declares a command. Its kind is stored and never reused; since is
// the format version that brought it. If apply fails, all it did is undone.
func newCommand[In, Out any](kind byte, name string, since int, apply func(*tx, *In) (Out, error)) *Command[In, Out] {
	if commands[kind] != nil || kind == batchKind {
		panic(fmt.Sprintf("fsm: two commands are of kind %d", kind))
	}
	c := &Command[In, Out]{kind: kind, name: name, since: since, apply: apply}
	commands[kind] = c
	return c
}

// Encode makes the log entry, if the cluster's format has the command and every field that is set in it.
func (c *Command[In, Out]) Encode(s *State, h Header, in *In) ([]byte, error) {
	if err := c.checkFormat(s.Format(), in); err != nil {
		return nil, err
	}
	if s.Format() < structs.Format2 {
		h.Audit = nil
	}
	data, err := structs.Stored.MarshalAfter([]byte{c.kind}, &entry[In]{Header: h, Input: in})
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", c.name, err)
	}
	if size := len(data) - 1; size > MaxCommandBytes {
		return nil, structs.Errorf(structs.TooLarge,
			"%s takes %d bytes; the limit is %d, so send it in parts", c.name, size, MaxCommandBytes)
	}
	return data, nil
}

func (c *Command[In, Out]) checkFormat(format int, in *In) error {
	if format == FormatVersion && c.since <= format {
		return nil
	}
	what, since := c.name, c.since
	for field := range structs.NewFields(in) {
		if field.Since > since {
			what, since = fmt.Sprintf("%s with %s", c.name, field.Name), field.Since
		}
	}
	if since > format {
		return structs.Errorf(structs.Conflict, "%s needs format version %d, and the cluster is at %d; upgrade every server first", what, since, format)
	}
	return nil
}

// Result unpacks what Raft returned for an entry of this command.
func (c *Command[In, Out]) Result(response any) (Out, error) {
	r, ok := response.(result[Out])
	if !ok {
		r.err = response.(error)
	}
	return r.value, r.err
}

func (c *Command[In, Out]) run(tx *tx, index, term uint64, body []byte) (any, error) {
	e := entry[In]{Input: new(In)}
	if err := structs.Stored.Unmarshal(body, &e); err != nil {
		return nil, fmt.Errorf("%s: %w", c.name, err)
	}
	tx.index, tx.now = index+tx.settled().IndexOffset, e.Time.Add(tx.Stepped()-e.Stepped)
	if e.Term != 0 && (e.Term != term || e.Stepped != tx.Stepped()) || e.Epoch != 0 && e.Epoch != tx.Epoch() {
		return result[Out]{err: ErrStaleTerm}, nil
	}
	if tx.author = ""; e.Audit != nil {
		tx.author = e.Audit.User
	}
	return once(tx, e.Call, func() (r result[Out]) {
		r.err = tx.atomically(func() (err error) {
			r.value, err = c.apply(tx, e.Input)
			return err
		})
		if e.Audit != nil {
			audit(tx, *e.Audit, r)
		}
		return r
	})
}
