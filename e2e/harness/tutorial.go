package harness

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A tutorial is run from its Markdown, block by block, in one bash:
//
//   - An sh block is run, and no command in it may fail.
//   - A text block has lines that the sh block before it must print, in that order. "…" stands for anything.
//   - An sh block after the line <!-- repeat --> is run until it passes, as a reader would look again.
//   - Any other block is saved under the name in its first line, which is a comment.
var fencedBlock = regexp.MustCompile("(?ms)^(<!-- repeat -->\n)?```(\\w*)\n(.*?)^```$")

// stepTimeout bounds a block, which may compile a program or start several JVMs.
const stepTimeout = 5 * time.Minute

// readerShell runs the files 1.sh, 2.sh and so on, as they appear. A command that fails, also in a function, spoils the block's status.
const readerShell = `
set -E -o pipefail
trap 'block_status=$?' ERR
for ((block = 1; ; block++)); do
  until [ -e "$0/$block.sh" ]; do sleep 0.02; done
  block_status=0
  . "$0/$block.sh" >"$0/$block.log" 2>&1
  echo "$block_status" >"$0/$block.status"
done`

// Reader follows a tutorial in what looks like a checkout, with muster on the PATH.
type Reader struct {
	t            *testing.T
	Home, blocks string
	count        int
	// AfterBlock, if set, plays the part of the machines.
	AfterBlock func()
}

// NewReader starts the shell. Tutorials use the default ports, so network must lead to a namespace.
func NewReader(t *testing.T, network []string, env ...string) *Reader {
	t.Helper()
	r := &Reader{t: t, Home: OpenDir(t, Sandbox(t), "checkout"), blocks: OpenDir(t, Sandbox(t), "blocks")}
	for _, name := range append([]string{"examples", "go.mod", "go.sum", "packaging"}, Layers[1:]...) {
		Must(t, os.Symlink(filepath.Join(ModuleRoot, name), filepath.Join(r.Home, name)))
	}
	shell := Invocation{Prefix: append(network, "env", "-C", r.Home), Binary: "bash", Env: []string{"PATH=" + PathWith()}}
	shell.WithEnv(env...).Start(t, "-c", readerShell, r.blocks)
	return r
}

// PathWith returns a PATH that has muster and more.
func PathWith(dirs ...string) string {
	return strings.Join(append(dirs, filepath.Dir(MusterBinary), os.Getenv("PATH")), ":")
}

// run returns what a script has printed, and an error if any of it failed.
func (r *Reader) run(script string) (string, error) {
	r.t.Helper()
	r.count++
	base := filepath.Join(r.blocks, strconv.Itoa(r.count))
	Must(r.t, cmp.Or(os.WriteFile(base, []byte(script), 0o644), os.Rename(base, base+".sh")))
	for giveUp := time.Now().Add(stepTimeout); ReadText(base+".status") == ""; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(giveUp) {
			r.t.Fatalf("this does not end:\n%s", script)
		}
	}
	output := ReadText(base + ".log")
	if status := ReadText(base + ".status"); status != "0\n" {
		return output, fmt.Errorf("%s\nhas the status %sand prints:\n%s", script, status, output)
	}
	return output, nil
}

// Follow runs a page of the manual.
func (r *Reader) Follow(page string) {
	r.t.Helper()
	blocks := fencedBlock.FindAllStringSubmatch(ReadText(filepath.Join(ModuleRoot, "website", page)), -1)
	for i, block := range blocks {
		repeat, language, text := block[1] != "", block[2], block[3]
		switch language {
		case "text":
		case "sh":
			expected := ""
			if i+1 < len(blocks) && blocks[i+1][2] == "text" {
				expected = blocks[i+1][3]
			}
			r.Step(text, expected, repeat)
		default:
			name, _, _ := strings.Cut(strings.TrimPrefix(text, "# "), "\n")
			Must(r.t, os.WriteFile(filepath.Join(r.Home, name), []byte(text), 0o644))
		}
	}
	if r.count == 0 {
		r.t.Fatalf("%s has no commands", page)
	}
}

func (r *Reader) Step(script, expected string, repeat bool) {
	r.t.Helper()
	try := func() error {
		output, err := r.run(script)
		return cmp.Or(err, printsLines(output, expected))
	}
	if repeat {
		Eventually(r.t, script, try)
	} else {
		Must(r.t, try())
	}
	if r.AfterBlock != nil {
		r.AfterBlock()
	}
}

// printsLines takes any run of spaces for any other, since the width of a column varies.
func printsLines(output, expected string) error {
	rest := output
	for line := range strings.Lines(expected) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")), " ", `\s+`)
		found := regexp.MustCompile(strings.ReplaceAll(pattern, "…", ".*")).FindStringIndex(rest)
		if found == nil {
			return fmt.Errorf("%q is missing, or out of order, in:\n%s", line, output)
		}
		rest = rest[found[1]:]
	}
	return nil
}
