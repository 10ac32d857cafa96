package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster-cluster/muster/rpc/keys"
)

var _ = declare(sectionStart,
	command{
		name: "keygen", summary: "Write a cluster's keys", setup: keygen,
		examples: []string{"muster keygen -out keys", "muster keygen -rotate keys/server.key -out keys-2"},
	},
)

var rotationAdvice = map[keys.Step]string{
	keys.Added:    "adds a new key. Give HTTPS clients this ca.pem, which trusts both keys.",
	keys.Switched: "switches to the new key. Change to this admin.token before the last step.",
	keys.Retired:  "retires the old key, and its admin token with it.",
}

func keygen(in *invocation) action {
	out := in.flags.String("out", "", "the `directory` to write to; no file in it is ever replaced")
	from := in.flags.String("rotate", "", "write the next of a rotation's three steps after this server.key `file`")
	return in.parse(0, 0, func() error {
		if *out == "" {
			return in.misused("give -out, the directory for the keys")
		}
		ring, advice := keys.New(), "Start each agent with -key-file. Keep a copy of server.key: the other files follow from it."
		if *from != "" {
			current, err := keys.Load(*from)
			if err != nil {
				return err
			} else if !current.IsServer() {
				return fmt.Errorf("%s is a node's key; a rotation starts from server.key", *from)
			}
			var step keys.Step
			ring, step = current.Rotate()
			advice = fmt.Sprintf("Step %d of %d %s\nReplace every agent's key file, and run `muster reload` on each.", step, keys.Retired, rotationAdvice[step])
			if step != keys.Retired {
				advice += fmt.Sprintf("\nThen go on with `muster keygen -rotate %s -out NEW_DIR`.", filepath.Join(*out, "server.key"))
			}
		}
		files := []keyFile{
			{"server.key", "for each server", 0o600, ring.File()},
			{"node.key", "for each other machine", 0o600, ring.ForNodes().File()},
			{"admin.token", "for MUSTER_TOKEN_FILE; it may do anything", 0o600, []byte(ring.AdminToken() + "\n")},
			{"ca.pem", "for MUSTER_CACERT; it is no secret", 0o644, ring.CA()},
		}
		if err := writeKeyFiles(*out, files); err != nil {
			return err
		}
		for _, f := range files {
			in.say("%-*s  %s", len(filepath.Join(*out, "admin.token")), filepath.Join(*out, f.name), f.use)
		}
		in.say("\n%s", advice)
		return nil
	})
}

type keyFile struct {
	name, use string
	mode      fs.FileMode
	data      []byte
}

// writeKeyFiles writes all or none, since files from two runs do not go together.
func writeKeyFiles(dir string, files []keyFile) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("%w; give another -out", err)
	}
	for i, f := range files {
		if err := f.create(filepath.Join(dir, f.name)); err != nil {
			for _, written := range files[:i] {
				err = errors.Join(err, os.Remove(filepath.Join(dir, written.name)))
			}
			return err
		}
	}
	return nil
}

func (f keyFile) create(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a cluster may depend on it; give another -out", path)
	} else if err != nil {
		return fmt.Errorf("%w; give another -out", err)
	}
	_, err = file.Write(f.data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
