//go:build root

package manual

import (
	"cmp"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// labMachine is a host of the production tutorial: a network namespace, and a directory that stands for its disk.
type labMachine struct {
	*Host
	root   string
	booted bool
}

// labSSH runs a command in the namespace that the directory of the host names.
const labSSH = `#!/bin/sh
root=$(dirname "$0")/${1#root@}
shift
exec nsenter --net="$(cat "$root/network")" env -i -C "$root" PATH="$PATH" DESTDIR="$root" sh -c "$*"
`

var unitCommand = regexp.MustCompile(`(?m)^ +(muster agent .*)$`)

// boot does systemd's part, once the machine has been provisioned: it runs the unit's command.
func (m *labMachine) boot(t *testing.T) {
	unit := unitCommand.FindStringSubmatch(ReadText(m.root + "/etc/systemd/system/muster.service"))
	if unit == nil || m.booted {
		return
	}
	m.booted = true
	variable, flags, _ := strings.Cut(ReadText(m.root+"/etc/muster/agent.env"), "=")
	line := strings.ReplaceAll(strings.Replace(unit[1], "$"+variable, flags, 1), " /", " "+m.root+"/")
	running := Invocation{Prefix: append(m.Prefix(), "unshare", "--mount"), Binary: "sh"}.
		Start(t, "-c", `mount --bind "$0/usr/local/bin" /usr/local/bin && PATH=/usr/local/bin:/usr/bin exec `+line, m.root)
	running.AwaitLog("agent is running")
}

func TestTutorialOfProduction(t *testing.T) {
	t.Parallel()
	seed := TestSeed(t)
	network, lab := NewLAN(t), OpenDir(t, Sandbox(t), "lab")
	wire, desk := network.Capture(), network.AddHost("10.0.0.100")
	Must(t, os.WriteFile(filepath.Join(lab, "ssh"), []byte(labSSH), 0o755))
	var machines []*labMachine
	for _, i := range mathrand.New(mathrand.NewPCG(seed, 0)).Perm(4) { // the order in which they boot
		address := fmt.Sprint("10.0.0.", i+1)
		m := &labMachine{Host: network.AddHost(address), root: filepath.Join(lab, address)}
		Must(t, cmp.Or(os.Mkdir(m.root, 0o755), os.WriteFile(m.root+"/network", []byte(m.Path()), 0o644)))
		machines = append(machines, m)
	}
	r := NewReader(t, desk.Prefix(), "PATH="+PathWith(lab))
	r.AfterBlock = func() {
		for _, m := range machines {
			m.boot(t)
		}
	}
	r.Follow("production.md")

	page, secrets := ReadText(ModuleRoot+"/website/production.md"), []string{"correct-horse", "server-1", "server-2", "server-3", "worker-1"}
	Must(t, Contains(page, secrets...))
	awaitCapture(t, wire, desk, machines[0].Host)
	if i := slices.IndexFunc(secrets, wire.Shows); i >= 0 {
		t.Errorf("%q crossed the network in the clear", secrets[i])
	}
	r.Step(`muster status web | grep -o 'http=[^ ]*' | cut -d= -f2 | xargs curl -sS`, strings.Repeat("Hello from\n", 3), false)
	for _, m := range machines {
		checkExposure(t, desk, m.Host, KeyDir(filepath.Join(r.Home, "keys")))
	}
}

// Without this, a capture that saw nothing would pass for encryption.
func TestACaptureReadsAnInsecureCluster(t *testing.T) {
	t.Parallel()
	network, secret := NewLAN(t), rand.Text()
	wire, first, second := network.Capture(), network.AddHost("10.0.0.1"), network.AddHost("10.0.0.2")
	server := NewAgent(t, WithPrefix(first.Prefix()...), WithAddress(first.Address), WithFlags("-insecure", "-server", "-bootstrap"))
	client := NewAgent(t, WithPrefix(second.Prefix()...), WithAddress(second.Address), WithFlags("-insecure"), Joining(server))
	StartAll(server, client)
	Eventually(t, "a write", func() error { return Equal(client.Try("kv", "put", "secret", secret).Code, 0) })
	awaitCapture(t, wire, first, second)
	Must(t, Equal([]bool{wire.Shows(secret), wire.Shows(client.Name)}, []bool{true, true}))
}

// awaitCapture sends a marker. Frames are read in order, so once that shows, all before it have been.
func awaitCapture(t *testing.T, wire *Capture, from, to *Host) {
	marker := rand.Text()
	Must(t, from.Inside(func() error {
		conn, err := net.Dial("udp", to.Address+":9")
		if err == nil {
			defer conn.Close()
			_, err = conn.Write([]byte(marker))
		}
		return err
	}))
	Eventually(t, "the capture to catch up", func() error { return Equal(wire.Shows(marker), true) })
}

// checkExposure shows that another machine reaches an agent only over TLS, and only with a token.
func checkExposure(t *testing.T, from, to *Host, keys KeyDir) {
	for _, port := range []int{8500, 8502, 8600} {
		err := from.Inside(func() error {
			_, err := net.Dial("tcp", net.JoinHostPort(to.Address, strconv.Itoa(port)))
			return err
		})
		Must(t, Contains(fmt.Sprint(err), "connection refused"))
	}
	remote := Invocation{Prefix: from.Prefix(), Env: []string{"MUSTER_HTTP_ADDR=https://" + to.Address + ":8501", "MUSTER_CACERT=" + keys.Path("ca.pem")}}
	Must(t, Contains(remote.Fails(t, "members"), "Permission denied"))
	Must(t, Contains(remote.WithEnv("MUSTER_TOKEN="+keys.Token()).OK(t, "members"), "server-1", "worker-1"))
}
