package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/muster-cluster/muster/agent/node/image"
	"github.com/muster-cluster/muster/structs"
)

var (
	// realRootCapabilities let the machine's uid 0 own its files, drop to another user and take a low
	// port. None reaches the machine's network settings, devices or kernel.
	realRootCapabilities = []string{
		"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL", "CAP_NET_BIND_SERVICE", "CAP_SETGID", "CAP_SETPCAP", "CAP_SETUID",
	}
	// defaultCapabilities are Docker's. They count only within a user namespace.
	defaultCapabilities = append([]string{"CAP_AUDIT_WRITE", "CAP_MKNOD", "CAP_NET_RAW", "CAP_SETFCAP", "CAP_SYS_CHROOT"}, realRootCapabilities...)
)

// setUser decides who the container is, in the image and on the machine, and with which capabilities.
func (s *Spec) setUser(node *Node, t *structs.Template, user image.User) error {
	s.Image.User = &Account{UID: user.UID, GID: user.GID, Groups: user.Groups}
	if user.UID != 0 {
		s.Image.Ambient = capabilitiesOf(t, nil)
	}
	if s.Account != nil {
		if s.Image.Capabilities = capabilitiesOf(t, defaultCapabilities); user.Home == "" {
			s.Image.User.Name = s.Account.Name
		}
		return nil
	}
	// It is a real account, which gets none of the machine's groups that the operator has not named.
	if user.Home == "" && t.User != "" && !strings.Contains(t.User, ":") {
		user.GID = user.UID
	}
	s.Account = &Account{UID: user.UID, GID: user.GID}
	confines := node.UIDs != (IDRange{})
	if !confines {
		s.Account.Groups = user.Groups
	}
	s.Image.User = s.Account
	var allowed []string
	if user.UID == 0 {
		allowed = realRootCapabilities
	}
	s.Image.Capabilities = capabilitiesOf(t, allowed)
	for _, name := range s.Image.Capabilities {
		if confines && !slices.Contains(allowed, name) {
			return fmt.Errorf("user %q is a real account by this node's -allow-image-user, so %s would count on the machine; remove user, or that capability", t.User, name)
		}
	}
	return nil
}

// capabilitiesOf keeps KILL beside SETUID, which gives as much. The init could not otherwise stop a program that has changed users.
func capabilitiesOf(t *structs.Template, base []string) []string {
	set := t.ChangeCapabilities(base)
	if slices.Contains(set, "CAP_SETUID") && !slices.Contains(set, "CAP_KILL") {
		set = append(set, "CAP_KILL")
	}
	return set
}

// idMaps are a user namespace's. The zero value stands for none.
type idMaps struct{ uids, gids idMap }

type idMap []specs.LinuxIDMapping

// idMapsOf makes the user that an image starts as the application's own on the machine.
func idMapsOf(inside, outside *Account) idMaps {
	if outside.SubIDs == 0 {
		return idMaps{}
	}
	return idMaps{newIDMap(inside.UID, outside.UID, outside.SubIDs), newIDMap(inside.GID, outside.GID, outside.SubIDs)}
}

func newIDMap(inside, own, subIDs int) (m idMap) {
	add := func(inside, outside, size int) {
		if size > 0 {
			m = append(m, specs.LinuxIDMapping{ContainerID: uint32(inside), HostID: uint32(outside), Size: uint32(size)})
		}
	}
	add(0, subIDs, min(inside, SubIDCount))
	add(inside, own, 1)
	add(inside+1, subIDs+inside+1, SubIDCount-inside-1)
	return m
}

// onMachine translates an id of the image. Without a user namespace, that is the id itself.
func (m idMap) onMachine(id int) int {
	for _, extent := range m {
		if offset := id - int(extent.ContainerID); offset >= 0 && offset < int(extent.Size) {
			return int(extent.HostID) + offset
		}
	}
	return id
}
