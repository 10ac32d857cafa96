package launcher

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"

	"golang.org/x/sys/unix"
)

// Entries returns the account's line for each of the files in /etc that list users and groups.
func (a *Account) Entries(home string) map[string]string {
	return map[string]string{
		"passwd": fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", a.Name, a.UID, a.GID, home), "group": fmt.Sprintf("%s:x:%d:\n", a.Name, a.GID),
	}
}

// WithEntry adds a line to the text of such a file.
func WithEntry(text []byte, entry string) []byte {
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text, '\n')
	}
	return append(text, entry...)
}

// showAccount covers the machine's lists of users and groups, for this process alone, with copies that have the account.
// Many programs will not run as a uid that has no name.
func showAccount(a *Account, home string) error {
	if err := UnshareMounts(); errors.Is(err, unix.EPERM) {
		return nil // root in somebody else's container may not mount, and most programs can do without
	} else if err != nil {
		return err
	}
	for name, entry := range a.Entries(home) {
		machines, own := path.Join("/etc", name), path.Join(path.Dir(home), name)
		text, err := os.ReadFile(machines)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if _, missing := os.Stat(own); err == nil && missing != nil { // an exec finds it there, and in use
			err = writeOnce(own, WithEntry(text, entry))
		}
		if err == nil {
			err = unix.Mount(own, machines, "", unix.MS_BIND, "")
		}
		if err != nil {
			return fmt.Errorf("give uid %d a line in %s: %w", a.UID, machines, err)
		}
	}
	return nil
}

// writeOnce leaves a file alone that a sidecar's launcher has written meanwhile.
func writeOnce(name string, text []byte) error {
	draft := name + "." + strconv.Itoa(os.Getpid())
	defer os.Remove(draft)
	if err := errors.Join(os.WriteFile(draft, text, 0o644), os.Chmod(draft, 0o644)); err != nil {
		return err
	} else if err := os.Link(draft, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
