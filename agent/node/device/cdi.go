package device

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster-cluster/muster/internal/textfile"
	"github.com/muster-cluster/muster/structs"
)

// DefaultDirs are where CDI's specs are. A later one wins.
var DefaultDirs = []string{"/etc/cdi", "/var/run/cdi"}

const maxSpecBytes = 4 << 20

// Edits are what CDI adds to a container.
type Edits struct {
	Env    []string `codec:"env,omitempty" yaml:"env"`
	Nodes  []Node   `codec:"nodes,omitempty" yaml:"deviceNodes"`
	Mounts []Mount  `codec:"mounts,omitempty" yaml:"mounts"`
	Hooks  []Hook   `codec:"hooks,omitempty" yaml:"hooks"`
	Groups []uint32 `codec:"groups,omitempty" yaml:"additionalGids"`
}

// Node is a device file. HostPath and Permissions may be empty.
type Node struct {
	Path        string `codec:"path" yaml:"path"`
	HostPath    string `codec:"host_path,omitempty" yaml:"hostPath"`
	Permissions string `codec:"permissions,omitempty" yaml:"permissions"`
}

// Mount shows a file of the machine, such as a driver's library.
type Mount struct {
	HostPath      string   `codec:"host_path" yaml:"hostPath"`
	ContainerPath string   `codec:"container_path" yaml:"containerPath"`
	Type          string   `codec:"type,omitempty" yaml:"type"`
	Options       []string `codec:"options,omitempty" yaml:"options"`
}

// Hook is a program of the machine that the runtime calls at the named step.
type Hook struct {
	Name    string   `codec:"name" yaml:"hookName"`
	Path    string   `codec:"path" yaml:"path"`
	Args    []string `codec:"args,omitempty" yaml:"args"`
	Env     []string `codec:"env,omitempty" yaml:"env"`
	Timeout *int     `codec:"timeout,omitempty" yaml:"timeout"`
}

func (e *Edits) add(more Edits) {
	e.Env, e.Nodes, e.Mounts = append(e.Env, more.Env...), append(e.Nodes, more.Nodes...), append(e.Mounts, more.Mounts...)
	e.Hooks, e.Groups = append(e.Hooks, more.Hooks...), append(e.Groups, more.Groups...)
}

type spec struct {
	// Kind is VENDOR/CLASS, and the class is muster's name for the devices.
	Kind    string       `yaml:"kind"`
	Devices []specDevice `yaml:"devices"`
	// Common is for any container that has one of them.
	Common Edits `yaml:"containerEdits"`
}

type specDevice struct {
	Name  string `yaml:"name"`
	Edits Edits  `yaml:"containerEdits"`
}

// EditsFor returns what gives an image these devices and no others. A kind that no spec has needs nothing, as for a licence, unless it is a GPU.
func EditsFor(dirs []string, granted structs.Devices) (*Edits, error) {
	specs, unread := readSpecs(dirs)
	all, used := &Edits{}, map[*spec]bool{}
	for _, kind := range slices.Sorted(maps.Keys(granted)) {
		ofKind := slices.DeleteFunc(slices.Clone(specs), func(s *spec) bool { return path.Base(s.Kind) != kind })
		for _, id := range granted[kind] {
			s, own := find(ofKind, id)
			if s == nil && (kind == structs.GPU || len(ofKind) > 0 || unread != nil) {
				return nil, errors.Join(fmt.Errorf("no CDI spec in %s has %s %s, so an image cannot be given it; for NVIDIA's, run `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml` on its node",
					strings.Join(dirs, " or "), kind, id), unread)
			} else if s != nil && !used[s] {
				used[s] = true
				all.add(s.Common)
			}
			all.add(own)
		}
	}
	return all, nil
}

func find(specs []*spec, id string) (*spec, Edits) {
	for _, s := range slices.Backward(specs) {
		if i := slices.IndexFunc(s.Devices, func(d specDevice) bool { return d.Name == id }); i >= 0 {
			return s, s.Devices[i].Edits
		}
	}
	return nil, Edits{}
}

// readSpecs passes over a file that cannot be read, since it may be about other devices, and returns the first such failure.
func readSpecs(dirs []string) (specs []*spec, unread error) {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // most machines lack one of the two
		for _, entry := range entries {
			if ext := filepath.Ext(entry.Name()); ext != ".json" && ext != ".yaml" {
				continue
			}
			file, s := filepath.Join(dir, entry.Name()), &spec{}
			text, err := textfile.Read(file, maxSpecBytes)
			if err == nil {
				err = yaml.Unmarshal(text, s)
			}
			if err != nil {
				unread = cmp.Or(unread, fmt.Errorf("%s: %w", file, err))
			} else {
				specs = append(specs, s)
			}
		}
	}
	return specs, unread
}
