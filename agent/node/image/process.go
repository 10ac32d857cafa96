package image

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/user"
)

// Argv combines the image's entry point and command with a template's, as Docker does:
// a command replaces the image's, and an entry point replaces both, with nothing if it is "".
func (i *Image) Argv(entrypoint, command []string) []string {
	switch {
	case slices.Equal(entrypoint, []string{""}):
		return command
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

// User is an account as the image knows it.
type User struct {
	UID, GID int
	Groups   []int
	// Home is "" if the image does not list the user.
	Home string
}

// User finds USER or USER:GROUP, each a name or a number. One that is not listed has group 0, as in Docker.
func (i *Image) User(account string) (User, error) {
	name, group, hasGroup := strings.Cut(account, ":")
	if name == "root" || name == "" {
		name = "0" // it need not be listed
	}
	if hasGroup {
		name += ":" + group
	}
	found, err := user.GetExecUser(name, nil, strings.NewReader(i.read("etc/passwd")), strings.NewReader(i.read("etc/group")))
	if err != nil {
		return User{}, fmt.Errorf("the image has no account %q; give its number", account)
	}
	return User{UID: found.Uid, GID: found.Gid, Groups: found.Sgids, Home: found.Home}, nil
}

// Ports returns the numbers that the image says that it listens on.
func (i *Image) Ports() (ports []int) {
	for exposed := range i.Config.ExposedPorts {
		number, _, _ := strings.Cut(exposed, "/")
		if port, err := strconv.Atoi(number); err == nil {
			ports = append(ports, port)
		}
	}
	return ports
}
