package machine

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// slowLimit bounds a boot or a command, which emulation on a busy host makes slow.
const slowLimit = 10 * time.Minute

const kernelOptions = "root=/dev/nvme0n1 rw panic=-1 net.ifnames=0 " + // NVMe and ext4 are built in, so there is no initrd
	"console=ttyS0 quiet systemd.journald.forward_to_console " + // the console outlasts a power cut
	"norandmaps " + // or qemu would translate the libraries anew for each process
	"mitigations=off cryptomgr.notests tsc=reliable no_timer_check systemd.default_timeout_start_sec=600"

// Machine is one virtual machine, across its boots. A change to its fields shows at the next boot.
type Machine struct {
	Name, Address string
	// Port is its link's name at the bridge, as for a Host.
	Port            string
	CPUs, MemoryMiB int

	t       testing.TB
	network *Network
	disk    string
	// qemu prints the console, and login holds the connection that commands share.
	qemu, login *Process
	// relay is nil until Agent is called.
	relay *httptest.Server
}

// Add plugs in a machine that has a new disk, and is switched off.
func (n *Network) Add(name, address string) *Machine {
	n.t.Helper()
	m := &Machine{
		Name: name, Address: address, Port: "tap" + path.Ext(address)[1:], CPUs: 1, MemoryMiB: 1024,
		t: n.t, network: n, disk: filepath.Join(OpenDir(n.t, Sandbox(n.t), name), "disk"),
	}
	Invocation{Binary: "cp"}.OK(n.t, "--sparse=always", "--reflink=auto", n.image+"/disk", m.disk)
	n.IP("tuntap add %s mode tap", m.Port)
	n.IP("link set %s up master bridge0", m.Port)
	return m
}

// Boot switches machines on side by side, and waits until each takes commands.
func Boot(machines ...*Machine) {
	for _, m := range machines {
		m.powerOn()
	}
	for _, m := range machines {
		m.logIn()
	}
}

func (m *Machine) powerOn() {
	m.t.Helper()
	kernel := fmt.Sprintf("%s systemd.hostname=%s systemd.setenv=ADDRESS=%s", kernelOptions, m.Name, m.Address)
	ip := netip.MustParseAddr(m.Address).As4()
	m.qemu = Invocation{Prefix: m.network.Prefix(), Binary: "qemu-system-x86_64", Timeout: slowLimit}.Start(m.t,
		"-accel", "tcg", "-machine", "q35", "-cpu", "qemu64,+rdrand,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq",
		"-smp", strconv.Itoa(m.CPUs), "-m", strconv.Itoa(m.MemoryMiB),
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "file:/dev/stderr",
		"-kernel", m.network.image+"/kernel", "-append", kernel,
		// The host stays up, so what has reached its cache is as good as on the disk.
		"-drive", "if=none,id=disk,format=raw,cache=unsafe,file="+m.disk, "-device", "nvme,drive=disk,serial=disk",
		"-netdev", "tap,id=link,script=no,downscript=no,ifname="+m.Port,
		"-device", fmt.Sprintf("virtio-net-pci,netdev=link,romfile=,mac=52:54:00:00:00:%02x", ip[3]))
}

func (m *Machine) logIn() {
	m.t.Helper()
	EventuallyWithin(m.t, slowLimit, m.Name+" to boot", func() error {
		if m.qemu.Exited() {
			m.t.Fatalf("%s did not boot: %s", m.Name, m.qemu.Wait())
		}
		return m.network.Operator.Inside(func() error {
			conn, err := net.DialTimeout("tcp", m.Address+":22", time.Second)
			if err == nil {
				conn.Close()
			}
			return err
		})
	})
	m.login = m.network.ssh().Start(m.t, "-M", "-N", m.Address)
	EventuallyWithin(m.t, slowLimit, "a login to "+m.Name, func() error {
		if m.login.Exited() {
			m.t.Fatalf("cannot log in to %s: %s", m.Name, m.login.Wait())
		}
		_, err := os.Stat(m.loginSocket())
		return err
	})
}

func (m *Machine) loginSocket() string { return filepath.Join(m.network.SSHDir, m.Address) }

// CutPower stops the machine at once, so that its page cache is lost. Boot starts it again on the same disk.
func (m *Machine) CutPower() {
	m.qemu.Kill()
	m.hangUp()
}

// ShutDown has systemd stop the machine, and waits.
func (m *Machine) ShutDown() {
	m.t.Helper()
	m.Try("systemctl poweroff") // the connection may close before the answer
	Must(m.t, Equal(m.qemu.Wait().Code, 0))
	m.hangUp()
}

// hangUp ends the connections to a machine that is off, which would otherwise wait for a timeout.
func (m *Machine) hangUp() {
	m.login.Kill()
	_ = os.Remove(m.loginSocket()) // ssh may have removed it
	if m.relay != nil {
		m.relay.CloseClientConnections()
		m.relay.Config.Handler.(*httputil.ReverseProxy).Transport.(*http.Transport).CloseIdleConnections()
	}
}

// Try runs a bash script as root, whatever its exit status. The script ends at the first command that fails.
func (m *Machine) Try(script string) Result {
	m.t.Helper()
	return m.Background(script).Wait()
}

// Background starts a script without waiting for it.
func (m *Machine) Background(script string) *Process {
	m.t.Helper()
	return m.network.ssh().Start(m.t, m.Address, "set -eo pipefail\n"+script)
}

// Run returns the output of a script that must succeed.
func (m *Machine) Run(script string) string {
	m.t.Helper()
	r := m.Try(script)
	if r.Code != 0 {
		m.t.Fatalf("on %s, %s: %s", m.Name, script, r)
	}
	return r.Stdout
}

// Upload copies files of the host into a directory of the machine, which it makes.
func (m *Machine) Upload(dir string, files ...string) {
	m.t.Helper()
	for _, file := range files {
		info, err := os.Stat(file)
		Must(m.t, err)
		ssh := m.network.ssh()
		ssh.Stdin = ReadText(file)
		ssh.OK(m.t, m.Address, fmt.Sprintf("install -D -m %o /dev/stdin '%s'", info.Mode().Perm(), path.Join(dir, filepath.Base(file))))
	}
}

// StepClock moves the machine's wall clock, in whole seconds. Nothing sets it right before the next boot.
func (m *Machine) StepClock(by time.Duration) {
	m.t.Helper()
	m.Run(fmt.Sprintf("date --set '%+d seconds'", by/time.Second))
}

// Agent stands for the agent that systemd runs on the machine. Its commands and HTTP requests go,
// with the admin token, through a relay to the agent's TLS port. It has no Process, DNS or gRPC.
func (m *Machine) Agent(keys KeyDir) *Agent {
	m.t.Helper()
	a := NewAgent(m.t, WithName(m.Name))
	a.ClientAddress, a.Address, a.DataDir = a.Address, m.Address, ""
	a.UseToken(keys.Token())

	transport := m.network.Operator.Transport()
	transport.TLSClientConfig, transport.DisableKeepAlives, transport.MaxIdleConnsPerHost = keys.Trust(""), false, 64
	listener, err := net.Listen("tcp", a.HTTPAddr())
	Must(m.t, err)
	m.relay = &httptest.Server{Listener: listener, Config: &http.Server{Handler: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: a.HTTPSAddr()}) },
		Transport: transport,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}}}
	m.relay.Start()
	m.t.Cleanup(func() {
		m.relay.CloseClientConnections()
		m.relay.Close()
		transport.CloseIdleConnections()
	})
	return a
}
