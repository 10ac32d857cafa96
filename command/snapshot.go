package command

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/fsm"
)

var _ = declare(sectionCluster,
	command{
		name: "snapshot save", arguments: "FILE", summary: "Save the cluster's whole state, tokens included", setup: saveSnapshot,
		examples: []string{"muster snapshot save backup.snap"},
	},
	command{
		name: "snapshot inspect", arguments: "FILE", summary: "Check a snapshot, and say what it holds", setup: inspectSnapshot,
		examples: []string{"muster snapshot inspect backup.snap"},
	},
	command{
		name: "snapshot restore", arguments: "FILE", summary: "Replace the cluster's state with a snapshot", setup: restoreSnapshot,
		examples: []string{"muster snapshot restore backup.snap"},
	},
)

// saveSnapshot reads the snapshot as it arrives, so that a bad one never replaces a good file.
func saveSnapshot(in *invocation) action {
	return in.connect(1, 1, func() error {
		in.catchInterrupt()
		var state *fsm.State
		err := saveFile(in.args[0], func(file io.Writer) error {
			arriving, sent := io.Pipe()
			saved := make(chan error, 1)
			go func() {
				err := in.client.SaveSnapshot(in.ctx, io.MultiWriter(file, sent))
				sent.CloseWithError(err)
				saved <- err
			}()
			var unreadable error
			state, unreadable = fsm.ReadBackup(arriving)
			arriving.CloseWithError(unreadable)
			return cmp.Or(<-saved, unreadable)
		})
		if err == nil {
			in.say("Saved and verified snapshot to index %d.", state.Index())
		}
		return err
	})
}

func readSnapshot(path string) (*fsm.State, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	state, err := fsm.ReadBackup(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return state, nil
}

func inspectSnapshot(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.parse(1, 1, func() error {
		state, err := readSnapshot(in.args[0])
		if err != nil {
			return err
		}
		records := state.TableSizes()
		if *asJSON {
			return printJSON(in.stdout, struct {
				Cluster string
				Index   uint64
				Format  int
				Records map[string]int
			}{state.Cluster().ID, state.Index(), state.Format(), records})
		}
		in.say("Cluster  %s\nIndex    %d\nFormat   %d\n", state.Cluster().ID, state.Index(), state.Format())
		t := newTable(in.stdout, "Table", "Records")
		defer t.end()
		for _, name := range slices.Sorted(maps.Keys(records)) {
			t.row(name, strconv.Itoa(records[name]))
		}
		return nil
	})
}

func restoreSnapshot(in *invocation) action {
	revive := in.flags.Bool("revive", false, "also bring back the tokens and sessions that have ended since this cluster took it")
	oldKey := in.flags.String("old-key", "", "the server.key `file` of the cluster that took it, if that is another, to open its secrets")
	return in.connect(1, 1, func() error {
		state, err := readSnapshot(in.args[0])
		oldKeys, badKey := loadWrappingKeys(*oldKey)
		if err = cmp.Or(err, badKey); err != nil {
			return fmt.Errorf("%w; nothing has changed", err)
		}
		file, err := os.Open(in.args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		restored, err := in.client.Restore(in.ctx, file, api.RestoreOptions{Revive: *revive})
		if err != nil {
			return err
		}
		in.say("Restored the snapshot of index %d.", state.Index())
		if listLeftOut(in, restored); len(state.Secrets("")) == 0 {
			return nil
		}
		return in.unseal(oldKeys)
	})
}

func listLeftOut(in *invocation, restored api.Restored) {
	if len(restored.Tokens)+len(restored.Sessions) == 0 {
		return
	}
	in.say("These have ended since, and were left out; -revive would bring them back.\n")
	t := newTable(in.stdout, "Kind", "ID", "Name")
	for _, token := range restored.Tokens {
		t.row("token", token.ID, token.Name)
	}
	for _, session := range restored.Sessions {
		t.row("session", session.ID, session.Name)
	}
	if t.end(); restored.Unlisted > 0 {
		in.say("and %d more", restored.Unlisted)
	}
}
