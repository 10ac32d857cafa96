//go:build soak

package machine

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// installPackage runs the commands of the manual's section on the Debian package.
func installPackage(t *testing.T, m *Machine, keys KeyDir, deb string) {
	t.Helper()
	block := regexp.MustCompile("(?s)## The Debian package\\s+```sh\n(.*?)```").FindStringSubmatch(ReadText(ModuleRoot + "/website/install.md"))
	Must(t, Equal(len(block), 2))
	flags := fmt.Sprintf("MUSTER_FLAGS=-node %s -bind %s -server -bootstrap-expect 1 %s\n", m.Name, m.Address, nodeFlags)
	m.Upload(".", deb, WriteFile(t, "edited.env", flags))
	m.Upload("keys", keys.Path("server.key"))
	m.Run("export SUDO_EDITOR='cp /root/edited.env'\n" + block[1])
}

func TestThePackageUnderSystemd(t *testing.T) {
	clone, _ := CloneOfThisTree(t, "v1.2.3-rc1")
	released, current := BuildDeb(t, CloneOfRelease(t)), BuildDeb(t, clone)
	m, keys := NewNetwork(t).Add("server-1", "10.0.0.1"), Keygen(t)
	Boot(m)
	installPackage(t, m, keys, released)
	a, image := m.Agent(keys), uploadImage(t, m)
	awaitNode(t, a)
	m.Upload("keys", keys.Path("admin.token"))
	m.Upload(".", WriteWorkload(t, "fleet \"program\" {\n%s}\nfleet \"image\" {\n%s}", asProgram("exec sleep 6000"), image+Script("exec sleep 6000")))
	m.Run("MUSTER_TOKEN_FILE=keys/admin.token muster apply workload.hcl")

	claims := func() (ids []string) {
		for _, fleet := range []string{"program", "image"} {
			claim := a.Claim(fleet, api.ClaimRequest{Key: fleet, Wait: api.Duration(time.Minute)})
			ids = append(ids, claim.ID, claim.ClaimID)
		}
		return ids
	}
	const mainPID, sleepers = "systemctl show --value -p MainPID muster", "pgrep -x sleep"
	claimed, processes := claims(), m.Run(sleepers)
	keepsWork := func(script string) {
		t.Helper()
		t.Log(script)
		m.Run(script)
		awaitNode(t, a)
		// Only a node that has reported again can run a command.
		for _, id := range []string{claimed[0], claimed[2]} {
			Eventually(t, "exec in "+id, func() error { return Equal(a.Try("exec", id, "--", "id", "-u").Code, 0) })
		}
		Must(t, cmp.Or(Equal(claims(), claimed), Contains(m.Run(sleepers), strings.Fields(processes)...)))
	}

	m.Upload("new", current)
	keepsWork("apt install -y ./new/*.deb")
	Must(t, Contains(m.Run("/proc/$("+mainPID+")/exe version"), "muster 1.3.0-dev."))
	keepsWork("systemctl restart muster")
	keepsWork("systemctl stop muster; [ $(" + mainPID + ") = 0 ]; systemctl start muster")
	keepsWork("systemctl kill --kill-whom=main --signal=KILL muster")
	pid := m.Run(mainPID)
	keepsWork("systemctl reload muster")
	Eventually(t, "the reload", func() error { return Contains(m.Run("journalctl -t muster _PID="+pid), "reloaded") })
	Must(t, Equal(m.Run(mainPID), pid))

	m.ShutDown()
	Boot(m)
	awaitNode(t, a)
	for _, id := range []string{claimed[0], claimed[2]} {
		a.AwaitContainer(id, "ended by the reboot", IsEnded)
	}
	a.AwaitReady("program", 1)
	a.AwaitReady("image", 1)
	Must(t, Equal(len(strings.Fields(m.Run(sleepers))), 2))

	checkLimits(t, a, "program", asProgram)
	for _, runtime := range []string{"runc", "crun"} {
		m.Run("sed -i -E 's/( -oci-runtime .*)?$/ -oci-runtime " + runtime + "/' /etc/muster/agent.env; systemctl restart muster")
		awaitNode(t, a)
		checkImages(t, a, runtime, image)
		checkRootInImages(t, m, a, runtime, image)
		// Each runtime has a name of its own for a container's state.
		m.Run(fmt.Sprintf("ls /var/lib/muster/work/*/%s-*/bundle/state/*/%s", runtime, map[string]string{"runc": "state.json", "crun": "status"}[runtime]))
	}

	processes = m.Run(sleepers)
	m.Run("apt remove -y muster")
	Must(t, cmp.Or(Equal(m.Try("systemctl is-active muster").Stdout, "inactive\n"), Equal(m.Run(sleepers), processes)))
}
