package inputs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-cluster/muster/internal/consultemplate"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// settlePause lets changes that come together make one rendering.
	settlePause = 50 * time.Millisecond
	// renderingShare is how many times longer the pause is than the time that rendering has taken.
	renderingShare = 5
	// signalPoll is how often a signal is tried that came too early.
	signalPoll = 100 * time.Millisecond
)

// Renderer keeps one container's rendered files current. Only one goroutine may use it.
type Renderer struct {
	dir     Dir
	record  *Record
	parsed  []*consultemplate.Template
	watches *watches
	changed dirty.Signal
	// reading has the watches of the last rendering, and read those of the one under way.
	reading, read map[*watch]bool
	// secrets has the values that no message may show.
	secrets []string
	// refused is set if the last rendering was denied something.
	refused bool
}

// Renderer reads the record that Fill has written. Close must follow.
func (s *Store) Renderer(dir Dir) (*Renderer, error) {
	record, err := dir.Record()
	if err != nil {
		return nil, err
	}
	r := &Renderer{dir: dir, record: record, watches: &s.watches, changed: dirty.NewSignal()}
	for _, t := range record.Templates {
		parsed, err := t.Parse()
		if err != nil {
			return nil, fmt.Errorf("template %q: %w", t.Path, err)
		}
		r.parsed = append(r.parsed, parsed)
	}
	return r, nil
}

// Close leaves its watches.
func (r *Renderer) Close() {
	for w := range r.reading {
		r.watches.leave(w, r.changed)
	}
}

// Read implements consultemplate.Source.
func (r *Renderer) Read(q consultemplate.Query) (consultemplate.Data, error) {
	query := wire.TemplateQuery{PolicyIDs: r.record.PolicyIDs, Query: q}
	if q.Kind == consultemplate.SecretQuery {
		query.Application = r.record.Application
	}
	w, data, err := r.watches.read(query, r.changed)
	r.refused = r.refused || err != nil && structs.CodeOf(err) == structs.Denied
	if r.read[w] = true; len(r.read) > consultemplate.MaxQueries {
		return data, consultemplate.ErrTooManyQueries
	}
	if q.Kind != consultemplate.TreeQuery && len(data.Pairs) > 0 && !slices.Contains(r.secrets, data.Pairs[0].Value) {
		r.secrets = append(r.secrets, data.Pairs[0].Value)
	}
	return data, err
}

// Env implements consultemplate.Source.
func (r *Renderer) Env(name string) (string, bool) {
	for _, pair := range r.record.Env {
		if value, isIt := strings.CutPrefix(pair, name+"="); isIt {
			return value, true
		}
	}
	return "", false
}

// render replaces each file that has changed, and leaves those that cannot be rendered. With owe, it first notes that a signal or a restart is due.
func (r *Renderer) render(ctx context.Context, owe bool) (failure error) {
	r.read, r.refused, r.secrets = map[*watch]bool{}, false, slices.Collect(maps.Values(r.record.Secrets))
	size := 0
	for i, t := range r.record.Templates {
		content, err := r.parsed[i].Render(ctx, r)
		if size += len(content); size > consultemplate.MaxOutputBytes {
			err = fmt.Errorf("the container's templates give over %d bytes", consultemplate.MaxOutputBytes)
		}
		if err == nil {
			err = r.write(t, content, owe)
		}
		if err != nil && (failure == nil || errors.Is(failure, errUnanswered)) {
			failure = fmt.Errorf("template %q: %w", t.Path, err)
		}
	}
	for w := range r.reading {
		switch {
		case r.read[w]:
		case failure != nil && len(r.read) < 2*consultemplate.MaxQueries: // those beyond the failure will be needed again
			r.read[w] = true
		default:
			r.watches.leave(w, r.changed)
		}
	}
	r.reading = r.read
	return failure
}

func (r *Renderer) write(t Template, content []byte, owe bool) error {
	name := t.File().InputName()
	if present, err := os.ReadFile(filepath.Join(r.dir.Files(), name)); err == nil && bytes.Equal(present, content) {
		return nil
	}
	if owe && t.OnChange != structs.OnChangeNone {
		if err := os.WriteFile(r.dir.path(owedPrefix+name), nil, 0o600); err != nil {
			return err
		}
	}
	return r.dir.replace(name, content, t.Permissions, r.record.Owner)
}

// describe returns "" for nil. Whoever may see the application may read it, so it shows no value that was read.
func (r *Renderer) describe(failure error) string {
	if failure == nil {
		return ""
	}
	text := failure.Error()
	for _, value := range append(r.secrets, r.record.Token) {
		if len(value) > 3 {
			text = strings.NewReplacer(value, "(hidden)", strings.Trim(strconv.Quote(value), `"`), "(hidden)").Replace(text)
		}
	}
	return structs.TrimOutput(text)
}

// RenderFirst returns once each file is there, and tells waiting what for meanwhile. It fails only for what no later data could mend.
func (r *Renderer) RenderFirst(ctx context.Context, waiting func(reason string)) error {
	for {
		err := r.render(ctx, false)
		if err == nil {
			return nil
		} else if len(r.reading) == 0 {
			return errors.New(r.describe(err))
		} else if !errors.Is(err, errUnanswered) {
			waiting(r.describe(err))
		}
		select {
		case <-r.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Program is a running container, as its templates need it.
type Program struct {
	// Report is told how its inputs stand, whenever that changes.
	Report func(structs.InputStatus)
	// Signal reports false if it is too early for one.
	Signal func(structs.Signal) bool
}

// Follow keeps the files current until ctx ends.
func (r *Renderer) Follow(ctx context.Context, p Program) {
	var last *structs.InputStatus
	for took := time.Duration(0); ; {
		began := time.Now()
		err := r.render(ctx, true)
		took = time.Since(began)
		status := structs.InputStatus{Secrets: r.record.Versions, Trouble: r.describe(err), Refused: r.refused}
		if errors.Is(err, errUnanswered) {
			before := cmp.Or(last, &structs.InputStatus{})
			status.Trouble, status.Refused = before.Trouble, before.Refused
		}
		status.Changed = r.changedForRestart()
		if ctx.Err() == nil && (last == nil || *last != status) {
			last = &status
			p.Report(status)
		}
		if len(r.record.Templates) == 0 || !r.awaitChange(ctx, p) {
			return
		}
		rpc.Sleep(ctx, max(settlePause, renderingShare*took))
	}
}

// owed returns the marker of a template whose change the program has not been told of, or "".
func (r *Renderer) owed(t Template) string {
	marker := r.dir.path(owedPrefix + t.File().InputName())
	if _, err := os.Lstat(marker); err != nil {
		return ""
	}
	return marker
}

func (r *Renderer) changedForRestart() string {
	for _, t := range r.record.Templates {
		if t.OnChange == structs.OnChangeRestart && r.owed(t) != "" {
			return t.Path
		}
	}
	return ""
}

// awaitChange sends the signals that are due meanwhile. It reports false once ctx has ended.
func (r *Renderer) awaitChange(ctx context.Context, p Program) bool {
	for ctx.Err() == nil {
		var again <-chan time.Time
		if !r.signal(p) {
			again = time.After(signalPoll)
		}
		select {
		case <-r.changed:
			return true
		case <-again:
		case <-ctx.Done():
		}
	}
	return false
}

// signal sends each that is due once, and reports whether none is left.
func (r *Renderer) signal(p Program) bool {
	sent := map[structs.Signal]bool{}
	for _, t := range r.record.Templates {
		if signal, isSignal := structs.ParseSignal(t.OnChange); isSignal && r.owed(t) != "" {
			if sent[signal] = sent[signal] || p.Signal(signal); !sent[signal] {
				return false
			}
			_ = os.Remove(r.owed(t)) // at worst it is signalled again
		}
	}
	return true
}
