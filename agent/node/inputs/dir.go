// Package inputs gives a container what its revision does not hold: the values of secrets, a token, and rendered templates.
//
// All of it is in a directory on a tmpfs, which only the agent writes. The container reaches its files by links.
package inputs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// The names in a container's directory, beside the sandbox's.
const (
	recordName = "record"
	// owedPrefix marks a file whose change has yet to be followed by its signal or restart.
	owedPrefix = "owed-"
	newName    = "new"
)

// Store is the inputs of one node's containers.
type Store struct {
	node   string
	client *rpc.Client
	// prefix starts the names of its directories, and tells them from those of another agent on the machine.
	prefix  string
	watches watches
}

// New touches no file. workDir is the node's.
func New(node, workDir string, client *rpc.Client) *Store {
	s := &Store{node: node, client: client, prefix: fmt.Sprintf("muster-inputs-%.4x-", sha256.Sum256([]byte(workDir)))}
	s.watches = watches{ask: s.ask, byKey: map[string]*watch{}}
	return s
}

// Wait returns once all that the store has started has ended. The contexts of its callers must have.
func (s *Store) Wait() { s.watches.running.Wait() }

// memoryRoots are tried in order. Only root can write the first, so no container can fill it.
var memoryRoots = []string{"/run", "/dev/shm"}

// Dir holds the inputs of one container.
type Dir string

// Files is where its links lead.
func (d Dir) Files() string { return sandbox.InputFiles(string(d)) }

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// Remove does nothing for "".
func (d Dir) Remove() {
	if d != "" {
		_ = os.RemoveAll(string(d)) // the next run of the agent tries again
	}
}

// MakeDir returns a new one, which is closed to all others.
func (s *Store) MakeDir() (Dir, error) {
	for _, root := range memoryRoots {
		if !datadir.IsInMemory(root) {
			continue
		} else if dir, err := os.MkdirTemp(root, s.prefix); err == nil {
			return Dir(dir), cmp.Or(os.Mkdir(Dir(dir).Files(), 0o711), os.Chmod(Dir(dir).Files(), 0o711))
		}
	}
	return "", fmt.Errorf("its secrets, token and templates must stay off the disk, and none of %q is a tmpfs with room that the agent may write", memoryRoots)
}

// Sweep removes the directories that no live container has.
func (s *Store) Sweep(inUse []string) {
	for _, root := range memoryRoots {
		found, _ := filepath.Glob(filepath.Join(root, s.prefix+"*")) // the pattern is sound
		for _, dir := range found {
			if !slices.Contains(inUse, dir) {
				Dir(dir).Remove()
			}
		}
	}
}

// Record is all that it takes to keep a container's inputs current, and to run a command beside it, after the agent has restarted.
type Record struct {
	wire.Inputs
	Application string   `codec:"application"`
	PolicyIDs   []string `codec:"policies"`
	// Env is the program's.
	Env       []string   `codec:"env"`
	Templates []Template `codec:"templates"`
	// Owner is the uid and gid of the files, or nil for the agent's.
	Owner *[2]int `codec:"owner"`
}

// Template is one with its permissions settled.
type Template struct {
	structs.FileTemplate
	Permissions fs.FileMode `codec:"permissions"`
}

// Fill writes the record, the token and the secret files. It lets the account through to them, unless a sandbox mounts them.
func (d Dir) Fill(application string, t *structs.Template, given wire.Inputs, env []string, account *sandbox.Account) error {
	record := &Record{Inputs: given, Application: application, PolicyIDs: t.Resolved.PolicyIDs, Env: env}
	record.Templates = structs.Each(t.Templates, func(f structs.FileTemplate) Template { return Template{f, t.ModeOf(f.File())} })
	if account != nil && os.Geteuid() == 0 {
		record.Owner = &[2]int{account.UID, account.GID}
	}
	encoded, err := structs.Wire.Marshal(record)
	if err == nil {
		err = os.WriteFile(d.path(recordName), encoded, 0o600)
	}
	if len(t.Policies) > 0 {
		err = cmp.Or(err, d.replace(structs.TokenName, []byte(given.Token), t.ModeOf(structs.File{}), record.Owner))
	}
	for _, file := range t.Files {
		if file.Secret != "" {
			err = cmp.Or(err, d.replace(file.InputName(), []byte(given.Secrets[file.Secret]), t.ModeOf(file), record.Owner))
		}
	}
	if err != nil || record.Owner == nil || t.Image != "" {
		return err
	}
	return cmp.Or(os.Chown(string(d), -1, account.GID), os.Chmod(string(d), 0o710))
}

// Record reads what Fill has written.
func (d Dir) Record() (*Record, error) {
	record := &Record{}
	data, err := os.ReadFile(d.path(recordName))
	if err != nil {
		return nil, err
	}
	return record, structs.Wire.Unmarshal(data, record)
}

// replace changes one of the container's files in one step.
func (d Dir) replace(name string, content []byte, mode fs.FileMode, owner *[2]int) error {
	next := d.path(newName)
	_ = os.Remove(next) // there is one only after a failure
	err := os.WriteFile(next, content, 0o600)
	if err == nil && owner != nil {
		err = os.Chown(next, owner[0], owner[1])
	}
	if err == nil {
		err = os.Chmod(next, mode)
	}
	if err != nil {
		return err
	}
	return os.Rename(next, filepath.Join(d.Files(), name))
}

// retryPause spaces the calls that the leader refuses, or that reach none.
const retryPause = time.Second

// Fetch asks the leader until it answers or ctx ends, and tells waiting of each failure.
func (s *Store) Fetch(ctx context.Context, q wire.InputsQuery, waiting func(error)) (wire.Inputs, error) {
	for q.Node = s.node; ; {
		given, err := rpc.Inputs.Call(ctx, s.client, &q)
		if err == nil || ctx.Err() != nil {
			return given, err
		}
		waiting(err)
		rpc.Sleep(ctx, retryPause)
	}
}
