package catalog

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestCatalogAndKVCommands(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	Must(t, a.Put("/v1/catalog/register", `{"Node": "far", "Address": "192.0.2.1", "NodeMeta": {"rack": "1"}, "Service": {"Service": "web", "Tags": ["b", "a"]}}`).Err)
	Must(t, Equal(a.Muster("catalog", "services", "-tags", "-node-meta", "rack=1"), "web  a,b\n"))
	Must(t, Contains(a.Muster("catalog", "nodes", "-service", "web", "-detailed"), "192.0.2.1", "rack=1"))
	Must(t, Contains(a.Refuses("catalog", "services", "-node", "none"), `no node "none"`))

	a.Muster("kv", "put", "-flags=3", "-base64", "odd//../a b?", "AP8=")
	a.Muster("kv", "put", "file", "@"+WriteFile(t, "value", "text\r\n"))
	Must(t, Equal(a.Muster("kv", "get", "-keys", "-recurse"), "file\nodd//../a b?\n"))
	Must(t, Contains(a.Refuses("kv", "put", "-cas", "file", "lost"), "ModifyIndex"))
	Must(t, Contains(a.Refuses("kv", "get", "none"), "no key exists"))

	export := a.Muster("kv", "export")
	a.Muster("kv", "delete", "-recurse")
	for file, complaint := range map[string]string{
		`[{"key": "a"}, {"key": "b", "value": "!"}]`: `key "b" is not base64`,
		`[{"key": "a"}, {"value": ""}]`:              "entry 2",
		`[{"key": "a"}, {"key": "b", "valeu": ""}]`:  "valeu",
		"[{\"key\": \"a\"},\n]":                      "line 2",
		" ":                                          "is empty",
		`[{"key": "a"}] []`:                          "more after",
	} {
		Must(t, Contains(a.Refuses("kv", "import", file), "nothing was imported", complaint))
	}
	a.Muster("kv", "import", "@"+WriteFile(t, "export.json", "\ufeff"+strings.ReplaceAll(export, "\n", "\r\n")))
	Must(t, cmp.Or(Equal(a.Muster("kv", "export"), export), a.HoldsKey("file", "text\r\n")))
	a.Muster("kv", "import", "-prefix=copy", export)
	Must(t, a.HoldsKey("copy/file", "text\r\n"))
}

var (
	echoInput = DeclareStandIn("echo-input", func([]string) error {
		_, err := os.Stdout.ReadFrom(os.Stdin)
		return err
	})
	// stubborn prints its process ID, and notes SIGTERM without ending.
	stubborn = DeclareStandIn("stubborn", func([]string) error {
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
	a := StartServers(t, 1, WithoutWork)[0]
	Must(t, Equal(a.Muster("watch", "-type=key", "-key=none"), "null\n"))
	Must(t, Contains(a.Refuses("watch", "-type=service"), "needs -service"))
	watch := a.Background(append([]string{"watch", "-type=service", "-service=db", "-shell=false"}, echoInput.Argv()...)...)
	Eventually(t, "the first result", func() error { return Equal(watch.Output(), "[]\n") })
	a.Restart()
	a.RegisterInstance("far", "db", 5432)
	watch.AwaitOutput(`"Port":5432`)
	r := watch.Terminate()
	Must(t, cmp.Or(Equal(r.Code, 0), Equal(strings.Count(r.Stdout, "\n"), 2)))
}
