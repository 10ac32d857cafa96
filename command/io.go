package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/internal/atomicfile"
	"github.com/muster-cluster/muster/structs"
)

// say prints a line of the command's result.
func (in *invocation) say(format string, args ...any) {
	fmt.Fprintln(in.stdout, printable(fmt.Sprintf(format, args...)))
}

// warn prints a line that is about the command, and not its result.
func (in *invocation) warn(format string, args ...any) {
	fmt.Fprintln(in.stderr, paletteFor(in.stderr).paint(yellow, "muster:"), printable(fmt.Sprintf(format, args...)))
}

// printData prints what a script may need byte for byte, so it is changed only for a terminal.
func (in *invocation) printData(data string) {
	if isTerminal(in.stdout) {
		data = printable(data)
	}
	fmt.Fprintln(in.stdout, data)
}

// dataLine keeps data, such as a key, from passing for several lines on a terminal.
func (in *invocation) dataLine(data string) string {
	if isTerminal(in.stdout) {
		return escape(data, "")
	}
	return data
}

func (in *invocation) printLines(lines []string, asJSON bool) error {
	if asJSON {
		return printJSON(in.stdout, lines)
	}
	for _, line := range lines {
		in.printData(in.dataLine(line))
	}
	return nil
}

func (in *invocation) jsonFlag() *bool {
	in.flags.BoolVar(&in.asJSON, "json", false, "print JSON")
	return &in.asJSON
}

// alwaysJSON spares scripts from knowing which commands need no -json.
func (in *invocation) alwaysJSON() { in.flags.Bool("json", false, "print JSON, as it always does") }

// announce is for a command that goes on to show progress. With -json it prints
// the record, and sends all that follows to standard error.
func announce[T any](in *invocation, record T) error {
	if !in.asJSON {
		return nil
	}
	stdout := in.stdout
	in.stdout = in.stderr
	return printJSON(stdout, record)
}

// printJSON prints a list with nothing in it as [], never as null.
func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(jsonEscaper{w})
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if v := reflect.ValueOf(value); v.Kind() == reflect.Slice && v.Len() == 0 {
		return encoder.Encode([]T{})
	}
	return encoder.Encode(value)
}

// maxDataBytes bounds what is read from a file or a pipe.
const maxDataBytes = 1 << 30

// readData returns a file's content for "@FILE", standard input for "-", and otherwise the argument itself.
func (in *invocation) readData(argument string) ([]byte, error) {
	source := in.stdin
	if path, named := strings.CutPrefix(argument, "@"); named {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	} else if argument != "-" {
		return []byte(argument), nil
	}
	data, err := io.ReadAll(io.LimitReader(source, maxDataBytes+1))
	if len(data) > maxDataBytes {
		return nil, fmt.Errorf("%s is longer than the limit of %d bytes", argument, maxDataBytes)
	}
	return data, err
}

// age gives the time since t in its largest unit.
func age(t time.Time) string {
	switch d := max(time.Since(t), 0); {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	}
}

func showTime(t time.Time) string { return t.Local().Format(time.DateTime + " MST") }

func describeResources(r api.Resources) string {
	return structs.Resources{CPU: structs.MilliCPU(r.MilliCPU), Memory: structs.Bytes(r.MemoryBytes)}.String()
}

func describeExit(e *api.Exit) string { return (*structs.Exit)(e).String() }

// describeRollout says what a fleet's rollout is doing, or is empty if there is none.
func describeRollout(app *api.Application) string {
	switch r := app.Rollout; {
	case r == nil:
		return ""
	case r.Paused:
		return fmt.Sprintf("revision %d is paused; `muster resume %s` goes on", app.Revision, app.Name)
	case r.AwaitsPromotion:
		return fmt.Sprintf("the canaries of revision %d are ready; `muster promote %s` goes on", app.Revision, app.Name)
	case !app.RollbackAt.IsZero():
		return fmt.Sprintf("revision %d is rolled back to %d at %s, unless it gets further", app.Revision, r.From, showTime(app.RollbackAt))
	}
	return fmt.Sprintf("revision %d is replacing the others (%s)", app.Revision, app.Update.Strategy)
}

// progress says in a few words how far an application has come.
func progress(app *api.Application) string {
	if app.Outside != nil {
		return externalProgress(app)
	}
	text := fmt.Sprintf("%d of %d ready", app.Ready, app.Count)
	add := func(n int, what string) {
		if n > 0 {
			text += fmt.Sprintf(", %d %s", n, what)
		}
	}
	if app.Kind == api.Job {
		text = fmt.Sprintf("%d of %d succeeded", app.Succeeded, app.Count)
		add(app.Failed, "failed")
		add(app.Running, "running")
	}
	add(app.Claimed, "claimed")
	add(app.Outdated, "outdated")
	add(app.Draining, "draining")
	if app.Restarts > 0 {
		text += ", " + structs.Plural(app.Restarts, "restart")
	}
	if app.CrashesInARow > 1 {
		text += ", in a crash loop"
	}
	return text
}

func joinPairs(pairs map[string]string) string {
	parts := structs.Each(slices.Sorted(maps.Keys(pairs)), func(key string) string { return key + "=" + pairs[key] })
	return strings.Join(parts, ", ")
}

// saveFile replaces a file, or the one that a link leads to, only once all is written. A device or a pipe is written through.
func saveFile(path string, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	} else if err == nil {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	return atomicfile.Write(path, 0o600, write)
}
