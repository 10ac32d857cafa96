package machine

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// operatorAddress is where the test itself is on the network.
const operatorAddress = "10.0.0.100"

// sshConfig has every ssh share the connection that Boot opens, since emulation makes a login slow.
const sshConfig = `User root
IdentityFile %s/key
ControlPath %s/%%h
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
BatchMode yes
LogLevel ERROR
`

// Network links machines to each other and to the test, in 10.0.0.0/24.
type Network struct {
	*LAN
	// Operator is the test's own host. Commands reach the machines from there.
	Operator *Host
	// SSHDir has an ssh for the PATH, which logs in to any of the machines as root.
	SSHDir string

	t testing.TB
	// image is the directory that disk.sh prints.
	image string
}

// NewNetwork returns a network that has no machine yet.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	n := &Network{LAN: NewLAN(t), SSHDir: OpenDir(t, Sandbox(t), "ssh"), t: t}
	n.Operator = n.AddHost(operatorAddress)
	n.image = strings.TrimSpace(Invocation{Binary: ModuleRoot + "/e2e/machine/disk.sh", Timeout: 15 * time.Minute}.OK(t))
	ssh, err := exec.LookPath("ssh")
	Must(t, err)
	config := WriteFile(t, "ssh_config", fmt.Sprintf(sshConfig, n.image, n.SSHDir))
	Must(t, os.WriteFile(n.SSHDir+"/ssh", fmt.Appendf(nil, "#!/bin/sh\nexec %s -F %s \"$@\"\n", ssh, config), 0o755))
	return n
}

func (n *Network) ssh() Invocation {
	return Invocation{Prefix: n.Operator.Prefix(), Binary: n.SSHDir + "/ssh", Timeout: slowLimit}
}
