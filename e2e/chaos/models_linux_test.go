//go:build root

package chaos

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// register is a key's value, a service's tag or a lock's holder: now, and in the run's snapshot.
type register struct{ now, saved string }

func (r register) step(op operation) (legal bool, _ register) {
	applies, next := true, op.Value
	switch op.Verb {
	case verbGet:
		return op.Value == r.now, r
	case verbSave:
		return true, register{r.now, r.now}
	case verbRestore:
		next = r.saved
	case verbCAS:
		applies = r.now == op.Given
	case verbAcquire:
		applies = r.now == "" || r.now == op.Value
	case verbUnlock:
		applies, next = r.now == op.Value, ""
	case verbDestroy:
		if next = r.now; r.now == op.Value {
			next = ""
		}
	}
	if applies {
		r.now = next
	}
	return !op.known() || op.Refused != applies, r
}

// stepLock differs in that a restore brings back no lock that has ended since.
func (r register) stepLock(op operation) (legal bool, _ register) {
	if op.Verb == verbRestore && r.now != r.saved {
		return true, register{"", r.saved}
	}
	return r.step(op)
}

// tenancy is the one claim that a container or a key has in a run. A restore leaves it alone.
type tenancy struct {
	claim, key string
	released   bool
}

func (c tenancy) step(op operation) (legal bool, _ tenancy) {
	given := tenancy{claim: op.Value, key: op.Given}
	switch {
	case op.Verb == verbClaim && op.Refused:
		return c.claim == "" || c.released, c
	case op.Verb == verbClaim:
		return c == tenancy{} || c == given, given
	case op.Verb == verbRelease:
		stood := c == given
		c.released = c.released || stood
		return !op.known() || op.Refused != stood, c
	}
	return true, c
}

func modelOf[S comparable](step func(S, operation) (bool, S)) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return *new(S) },
		Step: func(state, input, _ any) (bool, any) { return step(state.(S), input.(operation)) },

		DescribeOperation: func(input, _ any) string { return fmt.Sprintf("%+v", input) },
	}
}

// byObject splits the operations on one kind of object. A claim is about both its container and its key.
func byObject(operations []operation, kind string) map[string][]operation {
	objects := map[string][]operation{}
	for _, op := range operations {
		if op.kind() != kind || op.Verb == verbGlance {
			continue
		}
		if kind == "claim" {
			objects["key/"+op.Given] = append(objects["key/"+op.Given], op)
		}
		if op.Object != kind+"/" {
			objects[op.Object] = append(objects[op.Object], op)
		}
	}
	return objects
}

// checkLinearizable draws each history that is not into a page in dir.
func checkLinearizable(operations []operation, kind string, model porcupine.Model, dir string) (f finding) {
	onAll := slices.DeleteFunc(slices.Clone(operations), func(op operation) bool { return op.Object != "" })
	for object, own := range byObject(operations, kind) {
		var (
			calls []porcupine.Operation
			lanes = map[string]int{}
		)
		for _, op := range slices.Concat(own, onAll) {
			if _, seen := lanes[op.Via]; !seen {
				lanes[op.Via] = len(lanes)
			}
			calls = append(calls, porcupine.Operation{ClientId: lanes[op.Via], Input: op, Call: int64(op.Call), Return: int64(op.Return)})
		}
		f.Checked += len(own)
		switch porcupine.CheckOperationsTimeout(model, calls, WaitLimit) {
		case porcupine.Unknown:
			f.Violations = append(f.Violations, fmt.Sprintf("the history of %s could not be decided in %s", object, WaitLimit))
		case porcupine.Illegal:
			page := strings.ReplaceAll(object, "/", "-") + ".html"
			_, info := porcupine.CheckOperationsVerbose(model, calls, WaitLimit)
			_ = porcupine.VisualizePath(model, info, filepath.Join(dir, page)) // the history is kept in any case
			f.Violations = append(f.Violations, fmt.Sprintf("the history of %s is not linearizable; see %s", object, page))
		}
	}
	return f
}

// checkGlances holds default and stale reads to what is promised of them. They may be old, but a
// value is one that had been written, and no index of a key has two values, even across a restore.
func checkGlances(operations []operation) (f finding) {
	type version struct {
		object string
		index  uint64
	}
	written, values := map[string]operation{}, map[version]string{}
	for _, op := range operations {
		if (op.Verb == verbPut || op.Verb == verbCAS) && !op.Refused {
			written[op.Value] = op
		} else if op.Verb == verbGet {
			values[version{op.Object, op.Index}] = op.Value
		}
	}
	for _, op := range operations {
		if op.Verb != verbGlance || op.Value == "" {
			continue
		}
		write, v := written[op.Value], version{op.Object, op.Index}
		if _, seen := values[v]; !seen {
			values[v] = op.Value
		}
		f.expect(write.Object == op.Object && write.Call < op.Return && values[v] == op.Value,
			"%+v has a value that nobody had written, or whose index also has the value %s", op, values[v])
	}
	return f
}
