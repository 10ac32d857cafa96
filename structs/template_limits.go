package structs

import (
	"cmp"
	"regexp"
)

// Defaults and bounds of what confines a container.
const (
	DefaultProcesses = 4096
	// MinProcesses leaves room for the threads of what starts the container.
	MinProcesses    = 16
	MaxProcesses    = 1 << 22
	MinCPULimit     = Core / 100
	DefaultLogLimit = 32 * MiB
)

// accountName matches the name or the number of a user.
var accountName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,31}$`)

// ProcessLimit returns how many processes and threads a container may have.
func (t *Template) ProcessLimit() int { return cmp.Or(t.Processes, DefaultProcesses) }

// LogBytes returns how much of each of a container's two outputs is kept.
func (t *Template) LogBytes() Bytes { return cmp.Or(t.LogLimit, DefaultLogLimit) }

// Demands returns what a container requires of a node, other than room.
func (t *Template) Demands() Demands {
	d := Demands{Image: t.Image != "", User: t.User, Features: t.features()}
	if path, _, ok := t.ImageArchive(); ok {
		d.Paths = append(d.Paths, path)
	}
	for _, mount := range t.Mounts {
		d.Paths = append(d.Paths, mount.Source)
	}
	for _, artifact := range t.Artifacts {
		if path, ok := FilePath(artifact.URL); ok {
			d.Paths = append(d.Paths, path)
		}
	}
	return d
}

func (t *Template) validateLimits() error {
	switch least := max(t.Resources.CPU, MinCPULimit); {
	case t.CPULimit != 0 && (t.CPULimit < least || t.CPULimit > MaxCPU):
		return Field{"cpu_limit"}.Refuse("%s cores is outside %s to %s; it cannot be less than cpu", t.CPULimit, least, MaxCPU)
	case t.ProcessLimit() < MinProcesses || t.ProcessLimit() > MaxProcesses:
		return Field{"processes"}.Refuse("%d is outside %d to %d", t.Processes, MinProcesses, MaxProcesses)
	case t.LogBytes() < MiB || t.LogBytes() > MaxMemory:
		return Field{"log_limit"}.Refuse("%d bytes is outside %s to %s", t.LogLimit, MiB, MaxMemory)
	case t.Disk != 0 && (t.Disk < MiB || t.Disk > MaxMemory):
		return Field{"disk"}.Refuse("%d bytes is outside %s to %s", t.Disk, MiB, MaxMemory)
	case t.User != "" && !accountName.MatchString(t.User):
		return Field{"user"}.Refuse(`%q is not the name or number of an account, such as "www-data"`, t.User)
	}
	return nil
}
