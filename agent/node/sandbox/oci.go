package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"

	"github.com/muster-cluster/muster/structs"
)

// imageHome is where a container that has an image finds its home.
const imageHome = "/muster"

// Image is the file system that a container has in place of the machine's. Such a Spec has an Account.
type Image struct {
	// Runtime is the path of runc or crun.
	Runtime string `codec:"runtime"`
	// Layers lists directories from the top down.
	Layers  []string `codec:"layers,omitempty"`
	WorkDir string   `codec:"work_dir,omitempty"`
	// The source of each of Mounts must be open to it.
	Mounts []structs.Mount `codec:"mounts,omitempty"`
	structs.PathAccess
}

// oci runs an image under runc or crun.
type oci struct{}

func (oci) Preparing() string { return "fetching its image" }

func (oci) Prepare(ctx context.Context, node *Node, t *structs.Template, env map[string]string, spec *Spec) error {
	pulled, err := node.Images.Pull(ctx, spec.Identity.ID, t)
	if err != nil {
		return err
	}
	if spec.Account == nil { // it names a user, or the agent has no uids to give
		spec.Account = &Account{}
		if spec.Account.UID, spec.Account.GID, err = pulled.Account(cmp.Or(t.User, pulled.Config.User, "root")); err != nil {
			return err
		}
	}
	base := map[string]string{"PATH": SystemPath}
	maps.Copy(base, node.Env)
	maps.Copy(base, pulled.Env())
	maps.Copy(base, env)
	base["HOME"] = imageHome
	spec.Argv, spec.Env = t.Launch(spec.Identity, base)
	own := len(t.Entrypoint)
	if spec.Argv = pulled.Argv(spec.Argv[:own], spec.Argv[own:]); len(spec.Argv) == 0 {
		return errors.New("the image has neither an entry point nor a command; give command")
	}
	spec.Held = pulled.Keys
	spec.Image = &Image{Runtime: node.Runtime, Layers: pulled.Layers, Mounts: t.Mounts, PathAccess: node.Roots}
	if dir := pulled.Config.WorkingDir; dir != "" {
		spec.Image.WorkDir = path.Join("/", dir)
	}
	return nil
}

// PrepareExec leaves the rest to the launcher, which reads it from the container's bundle.
func (oci) PrepareExec(node *Node, _ *structs.Template, _ map[string]string, spec *Spec) {
	spec.Image = &Image{Runtime: node.Runtime}
}

func (oci) Finish(dir Dir, exit structs.Exit) structs.Exit {
	_ = os.Remove(dir.bundle().path(specName)) // if there is one, it holds the environment
	if message := dir.bundle().lastError(); message != "" && exit.Code > 0 && exit.Message == "" {
		return structs.Exit{Code: ExitCannotStart, Message: message}
	}
	return exit
}

func (oci) writable(dir Dir) []string { return []string{dir.Home(), dir.bundle().path(upperName)} }

func (oci) launcherArg() string { return "launch-image" }

func (oci) encode(w io.Writer, o *orders) error {
	data, err := structs.Wire.Marshal(o)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// started goes by the pid file, which both runtimes write once they have let the program run.
func (oci) started(dir Dir) bool {
	_, err := os.Lstat(dir.bundle().path(pidName))
	return err == nil
}

func (d Dir) bundle() bundle { return bundle(filepath.Join(string(d), "bundle")) }

// bundle is the directory from which a runtime runs a container. Only root can enter it.
type bundle string

// The names in a bundle.
const (
	specName       = "config.json"
	rootName       = "rootfs"
	upperName      = "upper"
	runtimeLogName = "log"
	pidName        = "pid"
)

func (b bundle) path(name string) string { return filepath.Join(string(b), name) }

// lastError returns the runtime's last error, if it had any.
func (b bundle) lastError() (message string) {
	log, _ := os.ReadFile(b.path(runtimeLogName)) // the runtime may not have started
	for line := range bytes.Lines(log) {
		var entry struct{ Level, Msg string }
		if json.Unmarshal(line, &entry) == nil && entry.Level == "error" {
			message = entry.Msg
		}
	}
	return message
}
