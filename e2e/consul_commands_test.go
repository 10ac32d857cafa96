package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestCatalogAndKVCommands(t *testing.T) {
	t.Parallel()
	a := startDev(t, withoutWork)
	must(t, a.put("/v1/catalog/register", `{"Node": "far", "Address": "192.0.2.1", "NodeMeta": {"rack": "1"}, "Service": {"Service": "web", "Tags": ["b", "a"]}}`).Err)
	must(t, equal(a.muster("catalog", "services", "-tags", "-node-meta", "rack=1"), "web  a,b\n"))
	must(t, contains(a.muster("catalog", "nodes", "-service", "web", "-detailed"), "192.0.2.1", "rack=1"))
	must(t, contains(a.refuses("catalog", "services", "-node", "none"), `no node "none"`))

	a.muster("kv", "put", "-flags=3", "-base64", "odd//../a b?", "AP8=")
	a.muster("kv", "put", "file", "@"+writeFile(t, "value", "text\r\n"))
	must(t, equal(a.muster("kv", "get", "-keys", "-recurse"), "file\nodd//../a b?\n"))
	must(t, contains(a.refuses("kv", "put", "-cas", "file", "lost"), "ModifyIndex"))
	must(t, contains(a.refuses("kv", "get", "none"), "no key exists"))

	export := a.muster("kv", "export")
	a.muster("kv", "delete", "-recurse")
	for file, complaint := range map[string]string{
		`[{"key": "a"}, {"key": "b", "value": "!"}]`: `key "b" is not base64`,
		`[{"key": "a"}, {"value": ""}]`:              "entry 2",
		`[{"key": "a"}, {"key": "b", "valeu": ""}]`:  "valeu",
		"[{\"key\": \"a\"},\n]":                      "line 2",
		" ":                                          "is empty",
		`[{"key": "a"}] []`:                          "more after",
	} {
		must(t, contains(a.refuses("kv", "import", file), "nothing was imported", complaint))
	}
	a.muster("kv", "import", "@"+writeFile(t, "export.json", "\ufeff"+strings.ReplaceAll(export, "\n", "\r\n")))
	must(t, cmp.Or(equal(a.muster("kv", "export"), export), a.holdsKey("file", "text\r\n")))
	a.muster("kv", "import", "-prefix=copy", export)
	must(t, a.holdsKey("copy/file", "text\r\n"))
}

var (
	echoInput = declareStandIn("echo-input", func([]string) error {
		_, err := os.Stdout.ReadFrom(os.Stdin)
		return err
	})
	// stubborn prints its process ID, and notes SIGTERM without ending.
	stubborn = declareStandIn("stubborn", func([]string) error {
		asked := make(chan os.Signal, 1)
		signal.Notify(asked, syscall.SIGTERM)
		fmt.Println(os.Getpid())
		for range asked {
			fmt.Println("asked to stop")
		}
		return nil
	})
)

func TestWatchRunsItsCommandAtEachChange(t *testing.T) {
	t.Parallel()
	a := startServers(t, 1, withoutWork)[0]
	must(t, equal(a.muster("watch", "-type=key", "-key=none"), "null\n"))
	must(t, contains(a.refuses("watch", "-type=service"), "needs -service"))
	watch := a.background(append([]string{"watch", "-type=service", "-service=db", "-shell=false"}, echoInput.argv()...)...)
	eventually(t, "the first result", func() error { return equal(watch.output(), "[]\n") })
	a.restart()
	a.registerInstance("far", "db", 5432)
	eventually(t, "the change", func() error { return contains(watch.output(), `"Port":5432`) })
	r := watch.terminate()
	must(t, cmp.Or(equal(r.Code, 0), equal(strings.Count(r.Stdout, "\n"), 2)))
}

// holdLock returns a lock command once its child runs, and the child's process ID.
func holdLock(t *testing.T, a *agent, args ...string) (holder *process, pid int) {
	t.Helper()
	holder = a.background(append(append([]string{"lock", "-shell=false"}, args...), stubborn.argv()...)...)
	eventually(t, "the lock to be held", func() error {
		_, err := fmt.Sscanln(holder.output(), &pid)
		return err
	})
	return holder, pid
}

func TestLockCommand(t *testing.T) {
	t.Parallel()
	a := startDev(t, withoutWork)
	quick := echoInput.argv()
	lockArgs := func(args ...string) []string {
		return append(append([]string{"lock", "-shell=false"}, args...), quick...)
	}

	holder, pid := holdLock(t, a, "-timeout=50ms", "one")
	must(t, contains(a.refuses(lockArgs("-try=200ms", "one")...), "not free"))
	must(t, contains(a.refuses(lockArgs("-n=2", "one")...), "not as a semaphore"))
	must(t, a.request(http.MethodDelete, "/v1/kv/one/.lock", "").Err)
	must(t, cmp.Or(contains(holder.wait().Stderr, "by somebody else"), equal(processRuns(pid), false)))

	first, _ := holdLock(t, a, "-n=2", "-timeout=50ms", "two")
	second, _ := holdLock(t, a, "-n=2", "-timeout=50ms", "two")
	must(t, contains(a.refuses(lockArgs("-n=2", "-try=200ms", "two")...), "not free"))
	first.terminate()
	piped := a.command()
	piped.Stdin = "input"
	must(t, equal(piped.ok(t, lockArgs("-n=2", "-pass-stdin", "two")...), "input"))
	second.terminate()
	must(t, cmp.Or(equal(a.get("/v1/session/list").Body, "[]"), equal(a.get("/v1/kv/?keys").Body, "[]")))
}

// The holder's agent freezes, so it learns nothing: only its own clock can stop its child.
func TestLockThatIsCutOffStopsItsChildFirst(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1, withoutWork)
	client := startClient(t, servers, withoutWork)
	var unrenewed struct{ ID string }
	created := time.Now()
	must(t, servers[0].put("/v1/session/create", `{"TTL": "10s"}`).decode(&unrenewed))
	holder, pid := holdLock(t, client, "-timeout=1h", "job")
	var held []struct{ Session string }
	must(t, servers[0].get("/v1/kv/job/.lock").decode(&held))

	client.pause()
	must(t, servers[0].put("/v1/session/destroy/"+held[0].Session, "").Err) // the soonest that the servers could give up on it
	holdLock(t, servers[0], "job")
	must(t, cmp.Or(equal(processRuns(pid), false), contains(holder.output(), "asked to stop")))

	eventually(t, "the session with a TTL to expire", func() error { return equal(servers[0].get("/v1/session/info/"+unrenewed.ID).Body, "[]") })
	must(t, equal(time.Since(created) >= 20*time.Second, true))
	must(t, contains(holder.wait().Stderr, "could not be renewed"))
}
