//go:build slow

package batch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/structs"
)

// sh is the setting of a job that runs a script.
func sh(format string, args ...any) string {
	return fmt.Sprintf("command = [\"sh\", \"-c\", %q]\n", fmt.Sprintf(format, args...))
}

// sharedDir is one that every container may write.
func sharedDir(t *testing.T) string {
	dir := OpenDir(t, Sandbox(t), "shared")
	Must(t, os.Chmod(dir, 0o777))
	return dir
}

// awaitFile is a part of a script.
func awaitFile(path string) string { return "until [ -e " + path + " ]; do sleep 0.05; done" }

func touch(t *testing.T, path string) { Must(t, os.WriteFile(path, nil, 0o644)) }

func awaitSaying(t *testing.T, a *Agent, command string, parts ...string) {
	t.Helper()
	Eventually(t, command, func() error { return Contains(a.Try(strings.Fields(command)...).String(), parts...) })
}

// withStandInGPUs has the agent find two by itself.
func withStandInGPUs(t *testing.T) Option {
	smi := WriteFile(t, "nvidia-smi", "#!/bin/sh\necho GPU-aa; echo GPU-bb\n")
	Must(t, os.Chmod(smi, 0o755))
	return WithEnv("PATH=" + filepath.Dir(smi) + ":" + os.Getenv("PATH"))
}

func TestGangsOnGPUs(t *testing.T) {
	t.Parallel()
	servers, dir := StartServers(t, 1, withStandInGPUs(t)), sharedDir(t)
	a, other := servers[0], StartClient(t, servers, WithFlags("-device", "gpu:0,1,2"))
	awaitSaying(t, a, "nodes", "0 of 2 gpu", "0 of 3 gpu")
	Must(t, Equal(a.Muster("run", "--", "sh", "-c", `echo "${CUDA_VISIBLE_DEVICES-all}."`), ".\n"))

	gang := func(name string) string {
		return fmt.Sprintf("job %q {\ncount = 4\ngang = true\nretries = 1\nresources = { gpu = 1 }\n%s}\n", name,
			sh(`echo "$RANK/$WORLD_SIZE/$MUSTER_COUNT $MASTER_ADDR:$MASTER_PORT $MUSTER_PEERS $MUSTER_NODE/$CUDA_VISIBLE_DEVICES"; %s`, awaitFile(dir+"/go")))
	}
	a.Muster("apply", "-detach", WriteWorkload(t, "%s%s", gang("a"), gang("b")))
	ranks := a.AwaitReady("a", 4)
	awaitSaying(t, a, "why b", "4 of 4 waiting: its gang needs room for 4 ranks at once", "with 1 gpu; there is room for 1")
	peers := structs.Each(ranks, func(c api.Container) string { return fmt.Sprint(c.Address, ":", c.Ports["gang"]) })
	devices := map[string]bool{}
	for i, c := range ranks {
		device := c.Node + "/" + c.Devices["gpu"][0]
		awaitSaying(t, a, "logs "+c.ID, fmt.Sprintf("%d/4/4 %s %s %s\n", i, peers[0], strings.Join(peers, ","), device))
		devices[device] = true
	}
	Must(t, cmp.Or(Equal(len(devices), 4), Equal(devices[a.Name+"/GPU-aa"], true), Equal(devices[other.Name+"/0"], true)))
	Must(t, Contains(a.Muster("queues"), "4 gpu", "5 gpu (100%)"))

	Must(t, syscall.Kill(ranks[2].Process.PID, syscall.SIGKILL))
	Eventually(t, "all its ranks to end", func() error { return Equal(a.Phases("a")[api.PhaseStopped], 3) })
	touch(t, dir+"/go")
	awaitSaying(t, a, "status a", "succeeded, 4 of 4 succeeded", "retry 1 of 1")
	awaitSaying(t, a, "status b", "succeeded, 4 of 4 succeeded")
	report, err := a.API().Report(t.Context(), api.ReportQuery{Application: "a"})
	Must(t, cmp.Or(err, Equal(report.Rows[0].Ended, 8), Equal(report.Rows[0].Used.GPU > 0 && report.Rows[0].Used.GPU <= report.Rows[0].Reserved.GPU, true)))
}

func TestADiamondSurvivesAnElectionAndRunsAgainFromItsFailure(t *testing.T) {
	t.Parallel()
	servers, dir := StartServers(t, 3, WithoutWork), sharedDir(t)
	a := StartClient(t, servers)
	touch(t, dir+"/journal")
	Must(t, os.Chmod(dir+"/journal", 0o666))
	step := func(name, settings, script string) string {
		return fmt.Sprintf("job %q {\n%s\n%s}\n", name, settings, sh("echo %s >>%s/journal; %s && echo /%[1]s >>%[2]s/journal", name, dir, script))
	}
	a.Muster("apply", WriteWorkload(t, "%s", step("a", `parameters = { DAY = "" }`, `[ "$DAY" = monday ]`)+step("b", `after = ["a"]`, awaitFile(dir+"/elected"))+
		step("c", `after = ["a"]`, "[ -e "+dir+"/mended ]")+step("d", `after = ["b", "c"]`, "true")))
	Must(t, Contains(a.Muster("status", "a"), "Pipeline of 4 jobs: 4 idle", "├─ b", "└─ c", "   └─ d"))

	waiting := a.Background("submit", "-wait", "a", "DAY=monday")
	waiting.AwaitOutput("\n")
	run, _, _ := strings.Cut(waiting.Output(), "\n")
	awaitSaying(t, a, "status "+run, "1 failed, 1 pending, 1 running, 1 succeeded")
	LeaderOf(t, servers...).Kill()
	touch(t, dir+"/elected")
	Must(t, Contains(waiting.Wait().String(), "job c-run-", "exit status 1", "that holds back 1 job"))
	Must(t, cmp.Or(Contains(a.Muster("why", run), "job c-run-", "exit status 1"), Contains(a.Muster("status"), "failed  ", "2 of 4 jobs succeeded")))
	touch(t, dir+"/mended")
	a.Muster("restart", "-failed", "-wait", run)

	lines := strings.Fields(ReadText(dir + "/journal"))
	slices.Sort(lines[2:4])
	Must(t, Equal(strings.Join(lines, " "), "a /a b c /b c /c d /d"))
	Must(t, Contains(a.Muster("status", "a"), run+"  succeeded  4 of 4", "DAY=monday"))
	a.Muster("delete", run)
	Must(t, Equal(strings.Contains(a.Muster("status", "-json"), "-run-"), false))
}

func TestUsersRunsAndTheirAccounts(t *testing.T) {
	t.Parallel()
	_, a := StartKeyed(t)
	const member = `queue "default" { policy = "submit" }`
	ann, bob := a.As(a.NewToken("ann", member).SecretID), a.As(a.NewToken("bob", member).SecretID)

	t.Log("two users with five jobs and one")
	dir := sharedDir(t)
	a.Muster("apply", "-detach", WriteWorkload(t, "job \"filler\" {\ncpu = 4\n%s}", sh("%s", awaitFile(dir+"/go"))))
	a.AwaitReady("filler", 1)
	long := func(name string, priority int) string {
		return WriteWorkload(t, "job %q {\ncount = 20\ncpu = 0.5\npriority = %d\ncommand = [\"sleep\", \"600\"]\n}", name, priority)
	}
	ann.OK(t, "apply", "-detach", long("a0", 1), long("a1", 1), long("a2", 1), long("a3", 1), long("a4", 9))
	bob.OK(t, "apply", "-detach", long("b", 0))
	touch(t, dir+"/go")
	a.AwaitReady("a4", 4)
	a.AwaitReady("b", 4)
	awaitSaying(t, a, "why b", "16 of 20 waiting: each needs 0.5 cpu", `user "bob" has 50% of the room`, `user "ann" has 50% of the room`)
	awaitSaying(t, a, "why a0", "20 of 20 waiting", "its priority of 1 counts as 0 against other users")
	for _, name := range []string{"a0", "a1", "a2", "a3", "a4", "b"} {
		a.Muster("delete", name)
	}

	t.Log("a token that may only submit")
	ann.OK(t, "apply", WriteWorkload(t, "job \"echo\" {\nparameters = { TEXT = \"none\" }\n%s}", sh(`i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; printf %%s "$TEXT"`)))
	Must(t, Equal(a.Phases("echo"), map[api.Phase]int{}))
	a.Muster("acl", "policy", "create", "-name", "hook", "-rules", `job "echo" { policy = "submit" }`)
	var token api.Token
	Must(t, json.Unmarshal([]byte(a.Muster("acl", "token", "create", "-json", "-user", "=hook()", "-policy-name", "hook")), &token))
	hook, text := a.As(token.SecretID), "a \"b\"; $(id) `id` $(MUSTER_NODE)"
	run := strings.TrimSpace(hook.OK(t, "submit", "-key", "k", "echo", "TEXT="+text))
	Must(t, Equal(strings.TrimSpace(hook.OK(t, "submit", "-key", "k", "echo", "TEXT="+text)), run))
	Must(t, Equal(ann.OK(t, "logs", "-f", run), text))
	Must(t, Contains(hook.Fails(t, "submit", "-key", "k", "echo"), "with other values"))
	Must(t, Contains(hook.Fails(t, "submit", "echo", "TEX=1"), `Did you mean "TEXT"?`))
	for _, command := range []string{"submit filler", "status " + run, "logs " + run, "stop " + run, "restart echo", "report", "run -- true"} {
		Must(t, Contains(hook.Fails(t, strings.Fields(command)...), "Permission denied"))
	}
	Must(t, Contains(bob.Fails(t, "submit", "echo"), "'job:submit'"))
	Must(t, cmp.Or(Contains(ann.OK(t, "status", "echo"), run, "TEXT=a"), Equal(strings.Contains(bob.OK(t, "status", "-json", "echo"), "$(id)"), false)))
	Must(t, cmp.Or(Contains(a.Muster("audit", "-action", "submit"), "=hook()  submit echo (with TEXT)"), Contains(ann.OK(t, "status", "-all", run), "of cpu, and")))

	Must(t, Contains(hook.Fails(t, "submit", "-wait", "-key", "k", "echo", "TEXT="+text), "has started and goes on"))

	t.Log("a submitter whose right is taken away, and a team's name")
	const reader = `queue "default" { policy = "read" }` + "\n"
	ann.OK(t, "apply", WriteWorkload(t, "job \"quick\" {\nparameters = { N = \"\" }\ncommand = [\"true\"]\n}"))
	submitter, colleague := a.As(a.NewToken("cy", reader+`job "quick" { policy = "submit" }`).SecretID), a.As(a.NewToken("di", reader+`job "quick" { policy = "write" }`).SecretID)
	own := strings.Fields(submitter.OK(t, "submit", "quick"))[0]
	submitter.OK(t, "restart", own)
	a.Muster("acl", "policy", "create", "-name", "reader", "-rules", reader)
	Must(t, json.Unmarshal([]byte(a.Muster("acl", "token", "create", "-json", "-user", "cy", "-policy-name", "reader")), &token))
	revoked := a.As(token.SecretID)
	Must(t, cmp.Or(Contains(revoked.Fails(t, "restart", own), "'job:submit'"), Contains(revoked.Fails(t, "restart", "-failed", own), "'job:submit'")))
	revoked.OK(t, "stop", own)
	Must(t, Contains(colleague.Fails(t, "submit", "quick"), "'job:submit'"))

	t.Log("the accounts")
	ann.OK(t, "delete", run)
	ann.OK(t, "delete", "echo")
	var report api.UsageReport
	Must(t, json.Unmarshal([]byte(bob.OK(t, "report", "-json", "-application", "echo")), &report))
	row := report.Rows[0]
	Must(t, cmp.Or(Equal(row.User, "=hook()"), Equal(row.Ended, 1), Equal(min(row.Used.Core, row.Reserved.Core, row.Reserved.MemoryGiB) > 0, true)))
	Must(t, Contains(a.Muster("report", "-csv", "-by", "user"), "user,containers_ended,core_hours_reserved", "\n'=hook(),1,", "\nann,", "\nbob,"))
	Must(t, Contains(a.Muster("report"), "Cores reserved", "a4"))
	stranger := a.As(a.NewToken("eve", `queue "other" { policy = "read" }`).SecretID)
	Must(t, Contains(stranger.OK(t, "report"), "No such container ran"))
}

func TestAPoolsShareHoldsInItsRegion(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithFlags("-node-meta", "region:eu"))
	a := servers[0]
	StartClient(t, servers, WithFlags("-node-meta", "region:us", "-cpu=12")).AwaitWorker()
	a.Muster("apply", "-detach", WriteWorkload(t, `
		queue "games" {
			guarantee = "50%%"
			pool      = { region = "eu" }
		}
		job "bake" {
			count   = 4
			cpu     = 1
			command = ["sleep", "600"]
			prefer "region" { in = ["eu"] }
		}`))
	a.AwaitReady("bake", 4)
	a.Muster("apply", "-detach", WriteWorkload(t, "fleet \"arena\" {\nqueue = \"games\"\ncount = 3\ncpu = 1\ncommand = [\"sleep\", \"600\"]\n}"))
	for _, c := range a.AwaitReady("arena", 2) {
		Must(t, Equal(c.Node, a.Name))
	}
	a.AwaitReady("bake", 4)
	awaitSaying(t, a, "why arena", "1 of 3 waiting", "queue games uses 2 of its 2 guaranteed")
	Must(t, cmp.Or(Equal(a.Phases("bake")[api.PhasePreempted], 2), Contains(a.Muster("queues"), "region=eu")))
}
