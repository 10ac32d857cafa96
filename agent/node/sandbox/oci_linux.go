package sandbox

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/hostpath"
	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/structs"
)

const maxAccountsBytes = 1 << 20

func init() {
	launcher.Intercept(oci{}.launcherArg(), func(parent *os.File) error {
		var o orders
		if err := structs.Wire.NewDecoder(bufio.NewReader(parent)).Decode(&o); err != nil {
			return err
		}
		return o.runImage()
	})
}

// runImage replaces this process with the runtime, which stays as the parent of the image's
// program: it passes signals on, and ends with the same status.
func (o *orders) runImage() error {
	image, b, id := o.Image, o.Dir.bundle(), o.Identity.ID
	argv, verb := []string{image.Runtime, "--root", b.path("state")}, []string{"run", "--bundle", string(b), "--pid-file", b.path(pidName)}
	// crun can leave the cgroup to muster. runc cannot, so it is told which to enter, and to
	// keep it, since it shows whether memory ran out.
	if strings.Contains(filepath.Base(image.Runtime), "crun") {
		argv = append(argv, "--cgroup-manager", "disabled")
		if err := launcher.Join(o.Cgroup.Places()); err != nil {
			return err
		}
	} else {
		verb = append(verb, "--keep")
	}
	if o.Exec {
		process, err := b.execProcess(o.Argv)
		if err != nil {
			return fmt.Errorf("the container is not running: %w", err)
		}
		defer process.Close()
		argv = append(argv, "exec", "--process", launcher.PathOf(process), id)
	} else {
		if err := o.makeBundle(b); err != nil {
			return err
		}
		argv = slices.Concat(argv, []string{"--log", b.path(runtimeLogName), "--log-format", "json"}, verb, []string{id})
	}
	return fmt.Errorf("run %s: %w", image.Runtime, syscall.Exec(image.Runtime, argv, []string{"PATH=" + os.Getenv("PATH")}))
}

// execProcess returns a file, for the runtime to inherit, that describes the container's
// process with another command. Given only the command, crun would run it as root.
func (b bundle) execProcess(argv []string) (*os.File, error) {
	data, err := os.ReadFile(b.path(specName))
	if err != nil {
		return nil, err
	}
	spec := specs.Spec{Process: &specs.Process{}}
	if err := json.Unmarshal(data, &spec); err != nil {
		return nil, err
	}
	spec.Process.Args = argv
	fd, err := unix.MemfdCreate("process", 0)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "process")
	return file, json.NewEncoder(file).Encode(spec.Process)
}

// makeBundle mounts in a namespace of its own, so no mount can outlast the container.
func (o *orders) makeBundle(b bundle) error {
	unix.Umask(0o022)
	if err := os.Mkdir(string(b), 0o700); err != nil {
		return err
	}
	if err := launcher.UnshareMounts(); err != nil {
		return fmt.Errorf("an image needs the right to mount: %w", err)
	}
	if err := b.stack(o.Image.Layers); err != nil {
		return err
	}
	if o.Account.Name != "" {
		b.addAccount(o.Account)
	}
	if err := o.lockWrites(writersDir); err != nil {
		return err
	}
	spec := o.runtimeSpec()
	for i, mount := range o.Image.Mounts {
		pinned := b.path(fmt.Sprint("mount-", i))
		if err := pin(o.Image.PathAccess, mount.Source, pinned); err != nil {
			return fmt.Errorf("mount %q: %w", mount.Target, err)
		}
		spec.Mounts = append(spec.Mounts, bindMount(pinned, mount.Target, mount.ReadOnly))
	}
	data, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	return os.WriteFile(b.path(specName), data, 0o600)
}

// addAccount names the uid in the image, unless that has something odd in place of those files.
func (b bundle) addAccount(account *launcher.Account) {
	root, err := os.OpenRoot(b.path(rootName))
	if err != nil {
		return
	}
	defer root.Close()
	for name, entry := range account.Entries(imageHome) {
		name = filepath.Join("etc", name)
		if info, err := root.Lstat(name); err == nil && (!info.Mode().IsRegular() || info.Size() > maxAccountsBytes) {
			continue
		}
		if text, err := root.ReadFile(name); (err == nil || errors.Is(err, fs.ErrNotExist)) && root.MkdirAll("etc", 0o755) == nil {
			_ = root.WriteFile(name, launcher.WithEntry(text, entry), 0o644) // most programs can do without
		}
	}
}

// stack names each directory by a descriptor, since the options must fit in a page and cannot hold a comma.
func (b bundle) stack(layers []string) error {
	for _, name := range []string{rootName, upperName, "work"} {
		if err := os.Mkdir(b.path(name), 0o755); err != nil {
			return err
		}
	}
	var dirs []string
	for _, path := range append([]string{b.path(upperName), b.path("work")}, layers...) {
		dir, err := os.Open(path)
		if err != nil {
			return err
		}
		defer dir.Close()
		dirs = append(dirs, launcher.PathOf(dir))
	}
	options := fmt.Sprintf("upperdir=%s,workdir=%s,lowerdir=%s", dirs[0], dirs[1], strings.Join(dirs[2:], ":"))
	if err := unix.Mount("overlay", b.path(rootName), "overlay", unix.MS_NODEV, options); err != nil {
		return fmt.Errorf("stack the image's layers: %w; -data-dir must be on a file system that overlayfs can write to, such as ext4 or XFS", err)
	}
	return nil
}

// pin mounts a source where no container can swap it for a link before the runtime gets to it.
func pin(allowed structs.PathAccess, path, at string) error {
	source, err := hostpath.Open(allowed, path, unix.O_PATH)
	if err != nil {
		return err
	}
	defer source.Close()
	switch info, statErr := source.Stat(); {
	case statErr != nil:
		err = statErr
	case info.Mode()&os.ModeSymlink != 0:
		err = fmt.Errorf("%s is a symbolic link; name what it leads to", path)
	case info.IsDir():
		err = os.Mkdir(at, 0o700)
	default:
		err = os.WriteFile(at, nil, 0o600)
	}
	if err != nil {
		return err
	}
	return os.NewSyscallError("mount", unix.Mount(launcher.PathOf(source), at, "", unix.MS_BIND, ""))
}
