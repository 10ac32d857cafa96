package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/agent/node/device"
	"github.com/muster-cluster/muster/agent/node/image"
	"github.com/muster-cluster/muster/structs"
)

// Image is the file system that a container has in place of the machine's. Such a Spec has an Account,
// which is who the image's User is on the machine.
type Image struct {
	// Runtime is the path of runc or crun.
	Runtime string `codec:"runtime"`
	// Layers lists directories from the top down.
	Layers  []string `codec:"layers,omitempty"`
	WorkDir string   `codec:"work_dir,omitempty"`
	// The source of each of Mounts must be open to it.
	Mounts []structs.Mount `codec:"mounts,omitempty"`
	structs.PathAccess
	// User is who it starts as. That has a Name if it must be added to the image's.
	User *Account `codec:"user,omitempty" since:"2,optional"`
	// Capabilities are its root's, and Ambient those that its User has too.
	Capabilities []string `codec:"capabilities,omitempty" since:"2,optional"`
	Ambient      []string `codec:"ambient,omitempty" since:"2,optional"`
	// Files are written over the layers, and Dirs are made there if they are missing.
	Files    []File   `codec:"files,omitempty" since:"2,optional"`
	Dirs     []string `codec:"dirs,omitempty" since:"2,optional"`
	Hostname string   `codec:"hostname,omitempty" since:"2,optional"`
	// Devices is nil unless it has been granted some.
	Devices *device.Edits `codec:"devices,omitempty" since:"2,optional"`
	// Hosts has more lines for /etc/hosts.
	Hosts string `codec:"hosts,omitempty" since:"2,optional"`
	// SharesHome is as in Node.
	SharesHome bool `codec:"shares_home,omitempty" since:"2,optional"`
}

// File is a file at a full path in an image.
type File struct {
	Path    string      `codec:"path"`
	Content string      `codec:"content"`
	Mode    fs.FileMode `codec:"mode"`
	// Link, if set, makes it a symbolic link.
	Link string `codec:"link,omitempty" since:"2,optional"`
}

// oci runs an image under runc or crun.
type oci struct{}

func (oci) Preparing() string { return "fetching its image" }

func (oci) Prepare(ctx context.Context, node *Node, t *structs.Template, env map[string]string, spec *Spec) error {
	pulled, err := node.Images.Pull(ctx, spec.Identity.ID, t)
	if err != nil {
		return err
	}
	if node.Vet != nil {
		if err := node.Vet(t, maps.Keys(pulled.Config.Volumes)); err != nil {
			return err
		}
	}
	spec.Held = pulled.Keys
	spec.Image = &Image{
		Runtime: node.Runtime, Layers: pulled.Layers, Mounts: t.Mounts, PathAccess: node.Roots, WorkDir: workDirOf(t, pulled),
		Dirs: append(slices.Sorted(maps.Keys(pulled.Config.Volumes)), t.Scratch...), Hostname: hostnameOf(t, spec.Identity.ID), SharesHome: node.SharesHome,
		Hosts: hostsOf(t),
	}
	user, err := pulled.User(cmp.Or(t.User, pulled.Config.User))
	if err != nil {
		return err
	}
	if err := spec.setUser(node, t, user); err != nil {
		return err
	}
	for _, file := range t.Files {
		if file.IsInImage() {
			spec.Image.Files = append(spec.Image.Files, File{Path: file.Path, Content: t.ContentOf(file), Mode: t.ModeOf(file), Link: file.Link})
		}
	}
	if name := cmp.Or(t.StopSignal, pulled.Config.StopSignal); name != "" {
		var ok bool
		if spec.StopSignal, ok = structs.ParseSignal(name); !ok {
			return fmt.Errorf("the image's stop signal %q is not one; give stop_signal", name)
		}
	}
	if spec.Account.SubIDs != 0 {
		spec.Hint = cmp.Or(lowPortHint(t, pulled), spec.ownerHint())
	}

	base := map[string]string{"PATH": SystemPath, "HOSTNAME": spec.Image.Hostname}
	maps.Copy(base, node.Env)
	maps.Copy(base, pulled.Env())
	if granted := spec.Identity.Devices; len(granted) > 0 {
		if spec.Image.Devices, err = device.EditsFor(node.CDIDirs, granted); err != nil {
			return err
		}
		for _, entry := range spec.Image.Devices.Env {
			name, value, _ := strings.Cut(entry, "=")
			base[name] = value
		}
	}
	maps.Copy(base, env)
	base["HOME"] = homeOf(t, pulled, user)
	spec.Argv, spec.Env = t.Launch(spec.Identity, base)
	own := len(t.Entrypoint)
	if spec.Argv = pulled.Argv(spec.Argv[:own], spec.Argv[own:]); len(spec.Argv) == 0 || spec.Argv[0] == "" {
		return errors.New("the image has neither an entry point nor a command; give command")
	}
	return nil
}

// homeOf is as in Docker, unless the template has put files in muster's home, or the image has none for the user.
func homeOf(t *structs.Template, pulled *image.Image, user image.User) string {
	switch given := pulled.Env()["HOME"]; {
	case t.FillsHome():
	case given != "":
		return given
	case user.Home != "/" && pulled.HasDir(user.Home):
		return user.Home
	}
	return structs.ImageHome
}

// workDirOf is the root, as in Docker, for an image that names none. But a template's own command starts beside its files.
func workDirOf(t *structs.Template, pulled *image.Image) string {
	dir, entrypoint := path.Join("/", pulled.Config.WorkingDir), pulled.Config.Entrypoint
	needsRoot := len(t.Entrypoint) == 0 && (len(t.Command) == 0 || len(entrypoint) > 0 && !path.IsAbs(entrypoint[0]) && strings.Contains(entrypoint[0], "/"))
	switch {
	case t.Workdir != "":
		return resolve(structs.ImageHome, t.Workdir)
	case pulled.Config.WorkingDir == "" && t.FillsHome() && !needsRoot:
		return structs.ImageHome
	}
	return dir
}

// hostsOf comes before the machine's own lines, which may have the same names.
func hostsOf(t *structs.Template) (lines string) {
	for i, u := range t.Upstreams {
		lines += fmt.Sprintln(structs.UpstreamAddress(i), u.Name)
	}
	return lines
}

// hostnameOf is the machine's on the machine's network. Of a long ID it keeps the end, which is what differs.
func hostnameOf(t *structs.Template, id string) string {
	const maxLabel = 63
	if t.HasPrivateNetwork() {
		return strings.TrimLeft(id[max(0, len(id)-maxLabel):], "-")
	}
	name, _ := os.Hostname() // without one, the runtime leaves it as it is
	return name
}

// lowPortHint is for a container on the machine's network, where its root may not take a low port.
func lowPortHint(t *structs.Template, pulled *image.Image) string {
	const firstUnprivileged = 1024
	ports := append(pulled.Ports(), structs.Each(t.Ports, func(p structs.Port) int { return p.Static })...)
	if ports = slices.DeleteFunc(ports, func(port int) bool { return port <= 0 || port >= firstUnprivileged }); len(ports) == 0 || t.HasPrivateNetwork() {
		return ""
	}
	return fmt.Sprintf("an image cannot listen on port %d of the machine's network; give its port block to = %[1]d", slices.Min(ports))
}

// PrepareExec leaves the rest to the launcher, which reads it from the container's bundle.
func (oci) PrepareExec(node *Node, _ *structs.Template, _ map[string]string, spec *Spec) {
	spec.Image = &Image{Runtime: node.Runtime}
}

// Finish removes what holds the environment.
func (oci) Finish(dir Dir) {
	_ = os.Remove(dir.bundle().path(specName))
	_ = os.RemoveAll(dir.bundle().path(stateName))
}

func (oci) launcherArg() string { return "launch-image" }

func (d Dir) bundle() bundle { return bundle(filepath.Join(string(d), "bundle")) }

// bundle is the directory from which a runtime runs a container. Only root can enter it.
type bundle string

// The names in a bundle.
const (
	specName       = "config.json"
	stateName      = "state"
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
