//go:build interop

package interop

import (
	"cmp"
	"fmt"
	"net/http"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// consulAgainst runs Consul's own command line against an agent.
func consulAgainst(t *testing.T, a *Agent) Invocation {
	t.Helper()
	return realConsul(t).WithEnv("CONSUL_HTTP_ADDR="+a.HTTPAddr(), "SHELL=/bin/sh")
}

func TestConsulCommandLine(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	consul := consulAgainst(t, a)
	Must(t, a.Put("/v1/catalog/register", `{"Node": "far", "Address": "192.0.2.1", "Service": {"Service": "web", "Tags": ["v1"]}}`).Err)
	Must(t, Contains(consul.OK(t, "members"), a.Name, "alive", "server", "dc1"))
	Must(t, Contains(consul.OK(t, "catalog", "nodes", "-service=web"), "far", "192.0.2.1"))
	Must(t, Contains(consul.OK(t, "watch", "-type=service", "-service=web"), `"Address": "192.0.2.1"`))

	// Scripts read these, so muster's own commands print the same.
	for _, args := range [][]string{
		{"catalog", "datacenters"}, {"catalog", "services"}, {"catalog", "nodes"}, {"catalog", "services", "-node=far"},
		{"kv", "put", "-flags=7", "app/a", "one"}, {"kv", "put", "app/b/c", "two"},
		{"kv", "get", "app/a"}, {"kv", "get", "-detailed", "app/a"}, {"kv", "get", "-base64", "-recurse"}, {"kv", "get", "-keys", "app/"},
		{"kv", "get", "-detailed", "-recurse", "app"}, {"kv", "export", "app"}, {"kv", "delete", "app/a"}, {"kv", "delete", "-recurse", "app"},
	} {
		if err := Equal(a.Muster(args...), consul.OK(t, args...)); err != nil {
			t.Errorf("%q: %v", args, err)
		}
	}

	for _, args := range [][]string{
		{"kv"}, {"kv", "get", "absent"}, {"kv", "get", "-absent"}, {"kv", "put"}, {"lock"}, {"watch"}, {"catalog", "nodes", "-http-addr=" + LoopbackAddress() + ":1"},
	} {
		if err := Equal(a.Try(args...).Code, consul.Run(t, args...).Code); err != nil {
			t.Errorf("the exit status of %q: %v", args, err)
		}
	}

	watch := consul.Start(t, "watch", "-type=key", "-key=watched", "cat")
	for _, value := range [][2]string{{"one", "b25l"}, {"two", "dHdv"}} {
		consul.OK(t, "kv", "put", "watched", value[0])
		Eventually(t, "the watch's handler", func() error { return Contains(watch.Output(), value[1]) })
	}
}

func TestConsulAndMusterShareLocks(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	consul, muster := consulAgainst(t, a), a.Command()
	for limit := 1; limit <= 2; limit++ {
		for i, order := range [][2]Invocation{{consul, muster}, {muster, consul}} {
			n, prefix := fmt.Sprint("-n=", limit), fmt.Sprintf("locks/%d/%d", limit, i)
			var holders []*Process
			for range limit {
				holder := order[0].Start(t, "lock", n, prefix, "echo held; exec sleep 600")
				Eventually(t, "a holder", func() error { return Contains(holder.Output(), "held") })
				holders = append(holders, holder)
			}
			order[1].Fails(t, "lock", n, "-try=200ms", prefix, "true")
			waiter := order[1].Start(t, "lock", n, prefix, "echo $CONSUL_LOCK_HELD")
			Must(t, Equal(holders[0].Terminate().Code, 0))
			r := waiter.Wait()
			Must(t, cmp.Or(Equal(r.Code, 0), Contains(r.Stdout, "true")))
		}
	}
}

func TestConsulExportImports(t *testing.T) {
	t.Parallel()
	old, a := startRealConsul(t), StartDev(t, WithoutWork)
	everyByte := make([]byte, 512<<10)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	for path, value := range map[string]string{
		"binary?flags=18446744073709551615": string(everyByte), "empty": "", "folder/": "", "folder/a%20b%3F%23%25+é<": "x",
	} {
		Must(t, old.Put("/v1/kv/"+path, value).Err)
	}
	Must(t, old.Put("/v1/txn", `[{"KV": {"Verb": "set", "Key": "odd//../key", "Value": "eA=="}}]`).Err)
	export := consulAgainst(t, old).OK(t, "kv", "export")
	a.Muster("kv", "import", "@"+WriteFile(t, "export.json", export))
	if a.Muster("kv", "export") != export || consulAgainst(t, a).OK(t, "kv", "export") != export {
		t.Errorf("the tree differs from Consul's; it has %s", a.Request(http.MethodGet, "/v1/kv/?keys", "").Body)
	}
}
