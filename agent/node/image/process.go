package image

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Argv combines the image's entry point and command with a template's, as Docker does:
// a command replaces the image's, and an entry point replaces both.
func (i *Image) Argv(entrypoint, command []string) []string {
	switch {
	case len(entrypoint) > 0:
		return slices.Concat(entrypoint, command)
	case len(command) > 0:
		return slices.Concat(i.Config.Entrypoint, command)
	}
	return slices.Concat(i.Config.Entrypoint, i.Config.Cmd)
}

// Env returns the image's variables.
func (i *Image) Env() map[string]string {
	env := map[string]string{}
	for _, entry := range i.Config.Env {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "" {
			env[name] = value
		}
	}
	return env
}

// Account finds USER or USER:GROUP, each a name or a number, among the image's own.
func (i *Image) Account(account string) (uid, gid int, err error) {
	user, group, _ := strings.Cut(account, ":")
	if user == "root" {
		user = "0" // it need not be listed
	}
	ids := i.lookUp("etc/passwd", user)
	if group != "" {
		ids[1] = i.lookUp("etc/group", group)[0]
	}
	u, userErr := strconv.ParseUint(ids[0], 10, 31)
	g, groupErr := strconv.ParseUint(ids[1], 10, 31)
	if cmp.Or(userErr, groupErr) != nil {
		return 0, 0, fmt.Errorf("the image has no account %q; give its number", account)
	}
	return int(u), int(g), nil
}

// lookUp returns the third and fourth fields of the line for a name or number, and that itself for both if there is none.
func (i *Image) lookUp(file, name string) [2]string {
	for line := range strings.Lines(i.read(file)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) > 3 && (fields[0] == name || fields[2] == name) {
			return [2]string(fields[2:4])
		}
	}
	return [2]string{name, name}
}

// read returns a file from the highest layer that has it, or nothing.
func (i *Image) read(name string) string {
	for _, layer := range i.Layers {
		if file, err := os.OpenInRoot(layer, name); err == nil {
			data, _ := io.ReadAll(io.LimitReader(file, maxDocumentBytes))
			file.Close()
			return string(data)
		}
	}
	return ""
}
