//go:build slow

package apps

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/internal/proc"
)

// counter notes each of its starts in its volume.
func counter(t *testing.T, version string, settings ...string) string {
	return WriteWorkload(t, `fleet "db" {
		shutdown_delay = "0s"
		lost_after     = "1s"
		port "sql" {}
		update { min_uptime = "0s" }
		volume "data" { path = "var/data" }
		check "up" { command = ["test", "-e", "up"] }
		%s
		%s
	}`, shell("echo "+version+" >>var/data/starts; touch up"+idle), strings.Join(settings, "\n"))
}

// indexOf waits for both containers of a fleet of two.
func indexOf(t *testing.T, a *Agent, index int) api.Container {
	t.Helper()
	ready := a.AwaitReady("db", 2)
	return ready[slices.IndexFunc(ready, func(c api.Container) bool { return c.Index == index })]
}

func startsOf(a *Agent, c api.Container) string {
	return strings.Join(strings.Fields(a.Muster("exec", c.ID, "--", "cat", "var/data/starts")), " ")
}

func copiesOn(node *Agent) []string {
	copies, _ := filepath.Glob(node.DataDir + "/work/volumes/*.*") // the pattern is sound
	return copies
}

func startNodes(t *testing.T, count int, options ...Option) (server *Agent, nodes map[string]*Agent) {
	servers, nodes := StartServers(t, 1, append(options, WithoutWork)...), map[string]*Agent{}
	for range count {
		node := StartClient(t, servers, options...)
		nodes[node.Name] = node
		Eventually(t, "the node", func() error { return Contains(servers[0].Muster("nodes"), node.Name) })
	}
	return servers[0], nodes
}

func TestAVolumeOutlivesAllButItsDeletion(t *testing.T) {
	t.Parallel()
	a, nodes := startNodes(t, 2)
	empty := a.SaveSnapshot()
	a.Muster("apply", counter(t, "a", "count = 2"))
	first := indexOf(t, a, 1)
	Must(t, Equal(ResolveSRV(t, a, "udp", "1.db.service.consul."), []string{net.JoinHostPort(first.Address, strconv.Itoa(first.Ports["sql"]))}))

	a.Muster("apply", counter(t, "b", "count = 2"))
	updated := indexOf(t, a, 1)
	Must(t, cmp.Or(Equal(updated.Node, first.Node), Equal(updated.Ports, first.Ports)))
	Must(t, Contains(a.Refuses("volume", "delete", "db/1/data"), "in use by "+updated.ID))
	a.Muster("scale", "db", "1")
	a.AwaitContainer(updated.ID, "removed", IsEnded)
	a.Muster("delete", "db")
	a.Muster("snapshot", "restore", empty)
	a.Muster("apply", counter(t, "c", "count = 2"))
	running, home := indexOf(t, a, 1), nodes[first.Node]
	Must(t, Equal(startsOf(a, running), "a b c"))
	Must(t, Contains(home.Refuses("leave"), "db/1", "muster drain"))

	home.Kill()
	awaitWhy(t, a, "db", "has its volumes on node "+home.Name+", which is silent", "volume delete -force")
	Must(t, Contains(a.Refuses("volume", "delete", "db/1"), "does not answer"))
	a.Muster("volume", "delete", "-force", "db/1")
	fresh := a.AwaitContainer(awaitIndexElsewhere(t, a, 1, home.Name), "ready", func(c api.Container) bool { return c.Ready })
	Must(t, Equal(startsOf(a, fresh), "c"))
	home.Start()
	Eventually(t, "the deleted copy to go", func() error {
		return Equal(slices.ContainsFunc(copiesOn(home), func(path string) bool { return strings.Contains(path, "/db.1.") }), false)
	})
}

func awaitIndexElsewhere(t *testing.T, a *Agent, index int, node string) (id string) {
	Eventually(t, "the index on another node", func() error {
		containers, err := a.Containers("db")
		for _, c := range containers {
			if c.Index == index && c.Node != node && !c.Ended() {
				id = c.ID
			}
		}
		return cmp.Or(err, Equal(id != "", true))
	})
	return id
}

// That is what an agent finds after a reboot.
func TestAVolumeIsUsedAgainAfterItsContainerDiedUnseen(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	a.Muster("apply", counter(t, "v1"))
	pid := a.AwaitReady("db", 1)[0].Process.PID
	program, err := proc.ReadStat(pid)
	Must(t, err)
	keeper, err := proc.ReadStat(program.Parent)
	Must(t, err)
	a.Kill()
	Must(t, cmp.Or(syscall.Kill(program.Parent, syscall.SIGKILL), syscall.Kill(-pid, syscall.SIGKILL)))
	Eventually(t, "both to end", func() error {
		return Equal(proc.IsRunning(program.Parent, keeper.Ticks) || proc.IsRunning(pid, program.Ticks), false)
	})
	a.Start()
	Eventually(t, "a second start", func() error {
		return Contains(a.Try("exec", "db", "--", "cat", "var/data/starts").String(), "v1\nv1\n")
	})
}

func TestAVolumeThatIsGoneOrForgottenNeverStartsEmpty(t *testing.T) {
	t.Parallel()
	a, nodes := startNodes(t, 1)
	a.Muster("apply", counter(t, "a"))
	node := nodes[a.AwaitReady("db", 1)[0].Node]
	a.Muster("stop", "db")
	dir, aside := copiesOn(node)[0], filepath.Join(Sandbox(t), "aside")
	Must(t, os.Rename(dir, aside))
	a.Muster("apply", "-detach", counter(t, "b"))
	awaitWhy(t, a, "db", "no longer has work/volumes/db.0.")
	Must(t, os.Rename(aside, dir))
	Must(t, Equal(startsOf(a, a.AwaitReady("db", 1)[0]), "a b"))
	a.Muster("stop", "db")

	// The servers are lost with no backup, and the node joins new ones.
	a.Kill()
	node.Kill()
	Must(t, os.RemoveAll(a.DataDir))
	LeaderOf(t, a.Start())
	a.Muster("apply", "-detach", counter(t, "c"))
	node.Start()
	Must(t, Equal(startsOf(a, a.AwaitReady("db", 1)[0]), "a b c"))
}

func TestVolumesFollowADrainOnAKeyedCluster(t *testing.T) {
	t.Parallel()
	a, nodes := startNodes(t, 2, WithKeys(Keygen(t)))
	a.Muster("apply", counter(t, "a"))
	a.Muster("apply", WriteWorkload(t, "job \"bake\" {\nvolume \"cache\" { path = \"cache\" }\n%s}", shell("echo run >>cache/runs; cat cache/runs")))
	first := a.AwaitReady("db", 1)[0]
	for _, node := range []string{first.Node, otherNode(t, a, first.Node)} {
		Must(t, Contains(a.Muster("drain", node), "empty"))
		Eventually(t, "the old copies to go", func() error { return Equal(copiesOn(nodes[node]), nil) })
		a.Muster("drain", "-cancel", node)
	}
	Must(t, Equal(startsOf(a, a.AwaitReady("db", 1)[0]), "a a a"))
	a.Muster("restart", "-wait", "bake")
	Must(t, Equal(a.Muster("logs", "bake"), "run\nrun\n"))

	Must(t, Contains(a.Refuses("volume", "move", "db/0", first.Node), "already"))
	Must(t, Contains(a.Muster("volume", "move", "db/0"), "moved from node "+first.Node))
	status := a.Muster("status", "db")
	Must(t, cmp.Or(Contains(status, "its volumes were told to move"), Equal(strings.Contains(status, "are moving"), false)))
	a.Muster("apply", counter(t, "a", fmt.Sprintf("constraint \"node\" { in = [%q] }", first.Node)))
	moved := a.AwaitReady("db", 1)[0]
	Must(t, cmp.Or(Equal(moved.Node, first.Node), Equal(startsOf(a, moved), "a a a a a")))

	// With nowhere to go it runs on, until the deadline.
	a.Muster("drain", "-detach", first.Node)
	awaitWhy(t, a, "db", "cannot move yet", "outside the constraint")
	a.Muster("restart", "-wait", moved.ID)
	Must(t, Contains(a.Refuses("drain", "-deadline", "0s", first.Node), "still has db/0/data"))
	awaitWhy(t, a, "db", "being drained")
	a.Muster("drain", "-cancel", first.Node)
	Must(t, Equal(startsOf(a, a.AwaitReady("db", 1)[0]), "a a a a a a a"))

	a.Muster("delete", "db")
	other := a.As(a.NewToken("eve", `queue "default" { policy = "submit" }`+"\n"+`service_prefix "" { policy = "write" }`).SecretID)
	for _, args := range [][]string{{"apply", counter(t, "x")}, {"volume", "export", "db/0/data", "-"}, {"volume", "delete", "db"}} {
		Must(t, Contains(other.Fails(t, args...), "who owns the volumes db/0"))
	}
}

// otherNode returns the one that is not named.
func otherNode(t *testing.T, a *Agent, node string) string {
	workers, _, err := a.API().Workers(t.Context(), api.Query{})
	Must(t, err)
	return workers[slices.IndexFunc(workers, func(w api.Worker) bool { return w.Node != node })].Node
}

func TestANewConstraintMovesOnlyTheCanariesUntilAPromotion(t *testing.T) {
	t.Parallel()
	a, _ := startNodes(t, 2)
	fleet := func(version, test, node string) string {
		file := counter(t, version, "count = 2", fmt.Sprintf("constraint \"node\" { %s = [%q] }", test, node))
		return WriteWorkload(t, "%s", strings.Replace(ReadText(file), `update { min_uptime = "0s" }`, "update { canaries = 1 }", 1))
	}
	first := otherNode(t, a, "")
	a.Muster("apply", fleet("a", "in", first))
	a.Muster("apply", fleet("b", "not_in", first))
	awaitWhy(t, a, "db", "waits for its rollout to go on")
	both := a.AwaitReady("db", 2)
	Must(t, Equal(both[0].Node == first, both[1].Node != first))
	a.Muster("promote", "-wait", "db")
	Must(t, Equal(startsOf(a, indexOf(t, a, 0))+", "+startsOf(a, indexOf(t, a, 1)), "a b, a b"))
}

func TestARestoreHandsNoVolumeToAnotherUser(t *testing.T) {
	t.Parallel()
	a, _ := startNodes(t, 1, WithKeys(Keygen(t)))
	rules := `queue "default" { policy = "submit" }` + "\n" + `service_prefix "" { policy = "write" }`
	ann, bob := a.As(a.NewToken("ann", rules).SecretID), a.As(a.NewToken("bob", rules).SecretID)
	ann.OK(t, "apply", counter(t, "ann"))
	anns := a.SaveSnapshot()
	ann.OK(t, "delete", "db")
	ann.OK(t, "volume", "delete", "db")
	bob.OK(t, "apply", counter(t, "bob"))
	bob.OK(t, "stop", "db")
	a.Muster("snapshot", "restore", anns)
	awaitWhy(t, a, "db", `keeps them for user "bob"`)
	Must(t, Contains(ann.Fails(t, "apply", counter(t, "ann")), "who owns the volumes"))
}

func TestARevisionThatHasRunOnAVolumeIsNotRolledBackUnasked(t *testing.T) {
	t.Parallel()
	a, _ := startNodes(t, 1)
	a.Muster("apply", counter(t, "a"))
	unready := strings.NewReplacer("touch up", "true", `min_uptime = "0s"`, `deadline = "3s"`).Replace(ReadText(counter(t, "b")))
	Must(t, Contains(a.Refuses("apply", WriteWorkload(t, "%s", unready)), "no new container became ready in 3s", "it stays"))
	Must(t, Equal(a.Muster("exec", "db/0", "--", "cat", "var/data/starts"), "a\nb\n"))
	a.Muster("rollback", "-wait", "db")
	Must(t, Equal(startsOf(a, a.AwaitReady("db", 1)[0]), "a b a"))
}

func TestExportAndImport(t *testing.T) {
	t.Parallel()
	a, dir := StartServers(t, 1, WithFlags("-work"))[0], Sandbox(t)
	a.Muster("apply", counter(t, "a"))
	a.Muster("exec", "db", "--", "sh", "-c", "head -c 3000000 /dev/urandom >var/data/large; ln var/data/large var/data/same; truncate -s 20M var/data/holes")
	sums := a.Muster("exec", "db", "--", "sh", "-c", "cd var/data; sha256sum large; stat -c %h same")
	Must(t, Contains(a.Refuses("volume", "export", "db/0/data", dir+"/db.tar"), "in use", "-live"))
	a.Muster("volume", "export", "-live", "db/0/data", dir+"/live.tar")
	a.Muster("stop", "db")
	Must(t, cmp.Or(os.Rename(dir+"/live.tar", dir+"/db.tar"), os.Symlink("db.tar", dir+"/link")))
	a.Muster("volume", "export", "db/0/data", dir+"/link")
	Must(t, Equal(ReadText(dir+"/link") == ReadText(dir+"/db.tar"), true))
	_, err := os.Readlink(dir + "/link")
	Must(t, err)
	Must(t, Contains(a.Refuses("volume", "import", "db/0/data", dir+"/db.tar"), "has files"))

	whole := ReadText(dir + "/db.tar")
	for _, cut := range []string{"", whole[:100_000], whole[:len(whole)-1024]} {
		Must(t, Contains(a.Refuses("volume", "import", "db/1/data", WriteFile(t, "cut.tar", cut)), "cut short"))
	}
	Must(t, Contains(a.Refuses("volume", "list", "db/1"), "there is no volume"))
	Must(t, Contains(a.Refuses("volume", "import", "db/1/dta", dir+"/db.tar"), "declare the volume"))
	Invocation{Binary: "gzip"}.OK(t, dir+"/db.tar")
	a.Muster("volume", "import", "db/1/data", dir+"/db.tar.gz")
	a.Muster("apply", counter(t, "b", "count = 2"))
	imported := indexOf(t, a, 1)
	Must(t, Equal(startsOf(a, imported), "a b"))
	Must(t, Equal(a.Muster("exec", "db/1", "--", "stat", "-c", "%s %b", "var/data/holes"), "20971520 0\n"))
	Must(t, Equal(a.Muster("exec", imported.ID, "--", "sh", "-c", "cd var/data; sha256sum large; stat -c %h same; touch large"), sums))
}

func TestSizeIsAReservationAndALimit(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithFlags("-work"))[0]
	fleet := func(name, size string) string {
		return WriteWorkload(t, "fleet %q {\nvolume \"data\" {\npath = \"data\"\nsize = %q\n}\n%s}", name, size, shell("true"+idle))
	}
	a.Muster("apply", "-detach", fleet("huge", "900TiB"))
	awaitWhy(t, a, "huge", "too little disk")
	a.Muster("apply", fleet("db", "1MiB"))
	first := a.AwaitReady("db", 1)[0]
	a.Muster("exec", "db", "--", "sh", "-c", "head -c 2000000 /dev/zero >data/large")
	a.AwaitContainer(first.ID, "stopped", IsEnded)
	awaitWhy(t, a, "db", "in volume data, over its size of 1 MiB; raise size")
	Must(t, Contains(a.Refuses("apply", fleet("db", "900TiB")), "left to reserve"))
	a.Muster("apply", fleet("db", "4MiB"))
	Must(t, Equal(a.Muster("exec", "db", "--", "stat", "-c", "%s", "data/large"), "2000000\n"))
}
