package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/hostpath"
	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/structs"
)

// stagingDir has no files on the machine. Each launcher has its own file system there, with all that the runtime is to mount:
// within a user namespace, that may be unable to enter the data directory.
const (
	stagingDir = "/run/muster-sandbox"
	stagedRoot = stagingDir + "/rootfs"
)

// makeBundle mounts in a namespace of its own, so no mount can outlast the container.
func (o *orders) makeBundle(b bundle, initExecutable []byte) error {
	root, err := o.stageRoot(b)
	if err != nil {
		return err
	}
	// An entry point may change users, so it is the directory above that keeps the machine's accounts out of the home.
	if !o.Image.SharesHome {
		err = cmp.Or(os.Chmod(string(o.Dir.container()), 0o700), os.Chmod(o.Dir.Home(), 0o755))
	}
	layers := []byte(strings.Join(o.Image.Layers, "\x00"))
	if err := cmp.Or(err, os.WriteFile(b.path(layersName), layers, 0o600), o.lockWrites(writersDir), o.fillRoot(root)); err != nil {
		return err
	}
	binds, err := o.stageMounts(initExecutable, root.userNamespace)
	if err != nil {
		return err
	}
	spec, err := o.runtimeSpec(root.ids, binds, initExecutable != nil)
	if err != nil {
		return err
	}
	data, err := json.Marshal(spec)
	if err == nil && o.Inputs != "" {
		err = b.keepInMemory(o.Inputs)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(b.path(specName), data, 0o600)
}

// keepInMemory makes links of the spec, and of the runtime's state, in which crun has a copy of that.
func (b bundle) keepInMemory(inputs string) error {
	dir := filepath.Join(inputs, "runtime-"+filepath.Base(filepath.Dir(string(b))))
	return cmp.Or(
		os.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, stateName), 0o700), // a sidecar may have run before
		os.Symlink(filepath.Join(dir, specName), b.path(specName)), os.Symlink(filepath.Join(dir, stateName), b.path(stateName)),
	)
}

// stageRoot stacks the layers at stagedRoot.
func (o *orders) stageRoot(b bundle) (rootFS, error) {
	root := rootFS{ids: idMapsOf(o.Image.User, o.Account)}
	unix.Umask(0o022)
	// runc exec starts in the machine's stagedRoot.
	if err := cmp.Or(os.Mkdir(string(b), 0o700), os.MkdirAll(stagedRoot, 0o755)); err != nil {
		return root, err
	}
	if err := launcher.UnshareMounts(); err != nil {
		return root, fmt.Errorf("an image needs the right to mount: %w", err)
	}
	if err := unix.Mount("muster", stagingDir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
		return root, os.NewSyscallError("mount", err)
	}
	upper, work, layers := b.path(upperName), b.path("work"), o.Image.Layers
	if err := cmp.Or(os.Mkdir(stagedRoot, 0o755), os.Mkdir(work, 0o755), os.Mkdir(upper, 0o755)); err != nil {
		return root, err
	}
	if o.Account.SubIDs == 0 {
		if err := stack(upper, work, layers); err != nil {
			return root, fmt.Errorf("stack the image's layers: %w; -data-dir must be on a file system that overlayfs can write to, such as ext4 or XFS", err)
		}
		return root, nil
	}
	userNamespace, err := openUserNamespace(root.ids, o.Image.Runtime)
	if err != nil {
		return root, err
	}
	root.userNamespace = userNamespace // the launcher ends soon
	if err := root.own(upper, &Account{}); err != nil {
		return root, err
	}
	mapped := make([]string, len(layers))
	for i := 0; i < len(layers) && err == nil; i++ {
		mapped[i] = filepath.Join(stagingDir, "layer-"+strconv.Itoa(i))
		err = cmp.Or(os.Mkdir(mapped[i], 0o700), mountIDMapped(layers[i], mapped[i], userNamespace))
	}
	if err == nil {
		err = stack(upper, work, mapped)
	}
	if err != nil {
		return root, fmt.Errorf("stack idmapped layers: %w; that takes Linux 5.19 or later, with -data-dir on ext4, XFS or Btrfs", err)
	}
	return root, nil
}

// openAll names each directory by a descriptor, since a mount's options must fit in a page and cannot hold a comma.
func openAll(paths []string) (dirs []string, closeAll func(), _ error) {
	var opened []*os.File
	closeAll = func() {
		for _, dir := range opened {
			dir.Close()
		}
	}
	for _, path := range paths {
		dir, err := os.Open(path)
		if err != nil {
			return nil, closeAll, err
		}
		opened, dirs = append(opened, dir), append(dirs, launcher.PathOf(dir))
	}
	return dirs, closeAll, nil
}

func stack(upper, work string, layers []string) error {
	dirs, closeAll, err := openAll(append([]string{upper, work}, layers...))
	defer closeAll()
	if err != nil {
		return err
	}
	options := fmt.Sprintf("upperdir=%s,workdir=%s,lowerdir=%s", dirs[0], dirs[1], strings.Join(dirs[2:], ":"))
	return unix.Mount("overlay", stagedRoot, "overlay", unix.MS_NODEV, options)
}

// binds are mounts that are staged with their flags, which a runtime within a user namespace could not all set.
type binds []specs.Mount

func (b *binds) nextSource() string { return filepath.Join(stagingDir, "mount-"+strconv.Itoa(len(*b))) }

func (b *binds) addStaged(target string) {
	*b = append(*b, specs.Mount{Destination: target, Type: "bind", Source: b.nextSource(), Options: []string{"rbind"}})
}

// add takes an open source, so that no container can swap it for a link before the runtime gets to it.
func (b *binds) add(source *os.File, target string, readOnly bool) error {
	at := b.nextSource()
	info, err := source.Stat()
	switch {
	case err != nil:
	case info.Mode()&os.ModeSymlink != 0:
		err = fmt.Errorf("%s is a symbolic link; name what it leads to", source.Name())
	case info.IsDir():
		err = os.Mkdir(at, 0o700)
	default:
		err = os.WriteFile(at, nil, 0o600)
	}
	if err == nil {
		err = bindRecursively(launcher.PathOf(source), at, readOnly)
	}
	b.addStaged(target)
	return err
}

func (b *binds) addPath(path, target string, readOnly bool) error {
	source, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	return b.add(source, target, readOnly)
}

// addVolume shows the files' owners as they are on disk, through the container's user namespace if it has one.
func (b *binds) addVolume(v Volume, userNamespace *os.File) error {
	if !v.HasImageIDs || userNamespace == nil {
		return b.addPath(v.Source, v.PathInImage(), false)
	}
	mapped := b.nextSource() + "-mapped"
	if err := cmp.Or(os.Mkdir(mapped, 0o700), mountIDMapped(v.Source, mapped, userNamespace)); err != nil {
		return fmt.Errorf("%w; the volumes must be on a file system with idmapped mounts, such as ext4, XFS or Btrfs", err)
	}
	return b.addPath(mapped, v.PathInImage(), false)
}

func bindRecursively(source, at string, readOnly bool) error {
	// What the machine mounts there later would be neither restricted nor locked, so it is not to show.
	attributes := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV, Propagation: unix.MS_PRIVATE}
	flags := uintptr(unix.MS_NOSUID | unix.MS_NODEV)
	if readOnly {
		attributes.Attr_set |= unix.MOUNT_ATTR_RDONLY
		flags |= unix.MS_RDONLY
	}
	if err := unix.Mount(source, at, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, at, unix.AT_RECURSIVE, attributes); !errors.Is(err, unix.ENOSYS) {
		return os.NewSyscallError("mount_setattr", err)
	}
	// Before Linux 5.12 only the top can be restricted, so the mounts beneath it are left out.
	return os.NewSyscallError("mount", cmp.Or(
		unix.Unmount(at, unix.MNT_DETACH), unix.Mount(source, at, "", unix.MS_BIND, ""), unix.Mount("", at, "", unix.MS_BIND|unix.MS_REMOUNT|flags, ""),
		unix.Mount("", at, "", unix.MS_PRIVATE, ""),
	))
}

// stageMounts returns the binds in the order in which to mount them. The first is /sys, which only the owner of a network may mount anew.
func (o *orders) stageMounts(initExecutable []byte, userNamespace *os.File) (b binds, _ error) {
	const inert = unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if err := cmp.Or(os.Mkdir(b.nextSource(), 0o700), unix.Mount("sysfs", b.nextSource(), "sysfs", inert, "")); err != nil {
		return nil, fmt.Errorf("mount /sys: %w", err)
	}
	b.addStaged("/sys")
	err := b.addPath(o.Dir.Home(), structs.ImageHome, false)
	if file := filepath.Join(stagingDir, "init"); initExecutable != nil {
		err = cmp.Or(err, os.WriteFile(file, initExecutable, 0o555), b.addPath(file, initPath, true))
	}
	for _, path := range o.machineFiles() {
		err = cmp.Or(err, b.addPath(path, path, true))
	}
	if err := cmp.Or(err, b.stageDeviceFiles(o.Image.Devices)); err != nil {
		return nil, err
	}
	for _, v := range o.Volumes {
		if err := b.addVolume(v, userNamespace); err != nil {
			return nil, fmt.Errorf("volume %q: %w", v.Name, err)
		}
	}
	for _, mount := range slices.SortedFunc(slices.Values(o.Image.Mounts), func(a, b structs.Mount) int { return cmp.Compare(a.Target, b.Target) }) {
		if err := o.stageMount(&b, mount); err != nil {
			return nil, fmt.Errorf("mount %q: %w", mount.Target, err)
		}
	}
	if o.Inputs != "" {
		err = b.addPath(InputFiles(o.Inputs), InputFiles(o.Inputs), true)
	}
	return b, err
}

// machineFiles lists those that the container sees as they are, unless the template brings its own.
func (o *orders) machineFiles() []string {
	paths := []string{resolverFile}
	if o.PrivateAddress == "" {
		paths = append(paths, hostsFile)
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil || slices.ContainsFunc(o.Image.Files, func(f File) bool { return f.Path == path })
	})
}

func (o *orders) stageMount(b *binds, mount structs.Mount) error {
	source, err := hostpath.Open(o.Image.PathAccess, mount.Source, unix.O_PATH)
	if err != nil {
		return err
	}
	defer source.Close()
	if o.Account.SubIDs != 0 && isUnclaimed(mount, source) {
		// Root in the image is nobody on the machine, and could not chown what the operator has just made for it.
		_ = os.Chown(launcher.PathOf(source), o.Account.UID, o.Account.GID) // a file server may refuse, and yet let it write
	}
	return b.add(source, mount.Target, mount.ReadOnly)
}

// ownerHint names the first mount that belongs to somebody else on the machine, and is closed to the container.
func (s *Spec) ownerHint() string {
	for _, mount := range s.Image.Mounts {
		source, err := hostpath.Open(s.Image.PathAccess, mount.Source, unix.O_PATH)
		if err != nil {
			continue // the launcher says so
		}
		var stat unix.Stat_t
		err, given := unix.Fstat(int(source.Fd()), &stat), isUnclaimed(mount, source)
		source.Close()
		switch owner := int(stat.Uid); {
		case err != nil || given || s.Account.Has(owner):
		case mount.ReadOnly && stat.Mode&unix.S_IROTH == 0:
			return fmt.Sprintf("%s belongs to the machine's uid %d, and others may not read it; this application is uid %d", mount.Source, owner, s.Account.UID)
		case !mount.ReadOnly && stat.Mode&unix.S_IWOTH == 0:
			return fmt.Sprintf("%s belongs to the machine's uid %d; to give it to this application, run chown -R %d:%d on it", mount.Source, owner, s.Account.UID, s.Account.GID)
		}
	}
	return ""
}

// isUnclaimed reports whether it is an empty directory of root's, which only this application is to write.
func isUnclaimed(mount structs.Mount, source *os.File) bool {
	if mount.ReadOnly || mount.Shared != nil && *mount.Shared {
		return false
	}
	dir, err := os.OpenFile(launcher.PathOf(source), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer dir.Close()
	var stat unix.Stat_t
	_, err = dir.Readdirnames(1)
	return errors.Is(err, io.EOF) && unix.Fstat(int(dir.Fd()), &stat) == nil && stat.Uid == 0
}
