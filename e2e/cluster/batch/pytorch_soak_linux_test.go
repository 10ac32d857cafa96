//go:build soak

package batch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/structs"
)

func TestPyTorchCompletesAfterARankIsKilled(t *testing.T) {
	const python = "/usr/bin/python3"
	if err := exec.Command(python, "-c", "import torch").Run(); err != nil {
		t.Fatalf("this needs Debian's python3-torch, which `make soak` installs: %v", err)
	}
	lan := NewLAN(t)
	on := func(address string, options ...Option) *Agent {
		flags := WithFlags("-insecure", "-work", "-cpu=2")
		return NewAgent(t, append(options, WithPrefix(lan.AddHost(address).Prefix()...), WithAddress(address), flags)...).Start()
	}
	a := on("10.0.0.1", WithFlags("-server", "-bootstrap"))
	on("10.0.0.2", Joining(a))
	on("10.0.0.3", Joining(a))
	awaitSaying := func(command string, parts ...string) {
		t.Helper()
		EventuallyWithin(t, 5*time.Minute, command, func() error { return Contains(a.Try(strings.Fields(command)...).String(), parts...) })
	}
	awaitSaying("nodes", "10.0.0.1", "10.0.0.2", "10.0.0.3")
	a.Muster("apply", "-detach", WriteWorkload(t, `job "train" {
		count   = 4
		gang    = true
		retries = 1
		cpu     = 1
		memory  = "1GiB"
		env     = { GLOO_SOCKET_IFNAME = "eth0" }
		command = [%q, %q, "200"]
	}`, python, WriteFile(t, "allreduce.py", ReadText(ModuleRoot+"/examples/allreduce.py"))))
	atStep := func(step int) []string {
		return structs.Each([]int{0, 1, 2, 3}, func(rank int) string { return fmt.Sprintf("step %d: rank %d of 4 has 10", step, rank) })
	}
	awaitSaying("logs train", atStep(0)...)

	var status struct{ Containers []api.Container }
	Must(t, json.Unmarshal([]byte(a.Muster("status", "-json", "train")), &status))
	hosts := map[string]bool{}
	for _, c := range status.Containers {
		hosts[c.Address] = true
	}
	Must(t, cmp.Or(Equal(len(hosts), 3), syscall.Kill(status.Containers[2].Process.PID, syscall.SIGKILL)))
	awaitSaying("status train", "succeeded, 4 of 4 succeeded", "retry 1 of 1")
	Must(t, Contains(a.Try("logs", "train").String(), atStep(199)...))
}
