package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/structs"
)

const (
	hostsFile, resolverFile = "/etc/hosts", "/etc/resolv.conf"
	maxAccountsBytes        = 1 << 20
)

// rootFS writes over the image's layers before anything runs there, so no link can change meanwhile.
type rootFS struct {
	ids idMaps
	// userNamespace has those maps, or is nil if there are none.
	userNamespace *os.File
}

// fillRoot adds what the template and the image's configuration ask for.
func (o *orders) fillRoot(root rootFS) error {
	// Most programs can do without these, should the image have something odd in their place.
	name := o.Image.Hostname
	_ = root.write(File{Path: "/etc/hostname", Content: name + "\n", Mode: 0o644}, &Account{})
	if o.PrivateAddress != "" {
		machines, _ := os.ReadFile(hostsFile)
		own := fmt.Sprintf("127.0.0.1 localhost\n::1 localhost\n%s %s\n", o.PrivateAddress, name)
		_ = root.write(File{Path: hostsFile, Content: own + o.Image.Hosts + string(machines), Mode: 0o644}, &Account{})
	}
	if o.Image.User.Name != "" {
		root.addAccount(o.Image.User)
	}
	for _, dir := range o.Image.Dirs {
		_, _ = root.makeDir(dir)
	}

	for _, file := range o.Image.Files {
		if err := root.write(file, o.Image.User); err != nil {
			return fmt.Errorf("file %q: %w", file.Path, err)
		}
	}
	return nil
}

// own gives a file to one of the image's users.
func (r rootFS) own(file string, user *Account) error {
	return os.Lchown(file, r.ids.uids.onMachine(user.UID), r.ids.gids.onMachine(user.GID))
}

// makeDir follows links as the container would, and returns where the directory is for this process.
func (r rootFS) makeDir(dir string) (string, error) {
	resolved, err := securejoin.SecureJoin(stagedRoot, dir)
	if err != nil {
		return "", err
	}
	return resolved, r.makeResolved(resolved)
}

func (r rootFS) makeResolved(dir string) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return cmp.Or(r.makeResolved(filepath.Dir(dir)), os.Mkdir(dir, 0o755), r.own(dir, &Account{}))
}

// write replaces whatever the image has at that path, unless it is a directory with something in it.
func (r rootFS) write(file File, owner *Account) error {
	dir, err := r.makeDir(path.Dir(file.Path))
	if err != nil {
		return err
	}
	at := filepath.Join(dir, path.Base(file.Path))
	if err := os.Remove(at); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("replace what the image has there: %w", errors.Unwrap(err))
	}
	if file.Link != "" {
		return cmp.Or(os.Symlink(file.Link, at), r.own(at, owner))
	}
	if err := os.WriteFile(at, []byte(file.Content), 0o600); err != nil {
		return err
	}
	return cmp.Or(r.own(at, owner), os.Chmod(at, file.Mode))
}

// addAccount names a user that the image does not list, since many programs will not run without.
func (r rootFS) addAccount(user *Account) {
	for name, entry := range user.Entries(structs.ImageHome) {
		name = path.Join("/etc", name)
		at, err := securejoin.SecureJoin(stagedRoot, name)
		if info, missing := os.Lstat(at); err != nil || missing == nil && (!info.Mode().IsRegular() || info.Size() > maxAccountsBytes) {
			continue
		}
		text, _ := os.ReadFile(at) // there may be none
		_ = r.write(File{Path: name, Content: string(launcher.WithEntry(text, entry)), Mode: 0o644}, &Account{})
	}
}
