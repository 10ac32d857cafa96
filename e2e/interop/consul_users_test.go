//go:build interop

package interop

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// nomadConfig has Nomad register itself with the agent, and look at nothing beyond this machine.
const nomadConfig = `
data_dir = %[1]q
bind_addr = %[2]q
disable_update_check = true
advertise {
  http = %[2]q
  rpc = %[2]q
  serf = %[2]q
}
consul {
  address = %[3]q
  checks_use_advertise = true
  server_auto_join = false
  client_auto_join = false
}
server {
  enabled = true
  bootstrap_expect = 1
}
client {
  enabled = true
  network_interface = "lo"
  cpu_total_compute = 1000
  options { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean" }
}
plugin "raw_exec" {
  config {
    enabled = true
    no_cgroups = true
  }
}`

const nomadJob = `
job "shop" {
  datacenters = ["dc1"]
  group "web" {
    network {
      port "http" {}
    }
    service {
      name = "shop"
      port = "http"
      tags = ["v1"]
      check {
        type     = "http"
        path     = "/greeting"
        interval = "1s"
        timeout  = "1s"
      }
    }
    update { min_healthy_time = "1s" }
    task "serve" {
      driver = "raw_exec"
      config {
        command = %q
        args    = ["httpd", "-f", "-p", "${NOMAD_ADDR_http}", "-h", "${NOMAD_TASK_DIR}"]
      }
      template {
        data        = "{{ key \"shop/greeting\" }}"
        destination = "local/greeting"
      }
    }
  }
}`

func TestNomadRunsAJobWithAConsulService(t *testing.T) {
	t.Parallel()
	dev, address := StartDev(t, WithoutWork), LoopbackAddress()
	Must(t, dev.Put("/v1/kv/shop/greeting", "hello").Err)
	nomad := installed(t, "nomad").WithEnv("NOMAD_ADDR=http://" + address + ":4646")
	running := nomad.Start(t, "agent", "-config", WriteFile(t, "nomad.hcl", fmt.Sprintf(nomadConfig, OpenDir(t, Sandbox(t), "nomad"), address, dev.HTTPAddr())))
	dev.AwaitPassing("nomad-client", 1)
	Eventually(t, "Nomad's node", func() error { return Contains(nomad.Run(t, "node", "status").Stdout, "ready") })

	Must(t, Contains(nomad.OK(t, "job", "run", WriteFile(t, "shop.nomad", fmt.Sprintf(nomadJob, installed(t, "busybox").Binary))), "successful"))
	instance := dev.AwaitPassing("shop", 1)[0]
	Must(t, Equal(Fetch(t.Context(), http.MethodGet, "http://"+instance+"/greeting", "", nil).Body, "hello"))
	Must(t, dev.Resolves("v1.shop.service.consul", dns.RcodeSuccess))

	nomad.OK(t, "job", "stop", "-detach", "shop")
	Eventually(t, "the service to go", func() error { return Equal(dev.Get("/v1/catalog/service/shop").Body, "[]") })
	Eventually(t, "the task to end", func() error { return Contains(nomad.Run(t, "job", "allocs", "shop").Stdout, "complete") })
	if output := running.Output(); strings.Contains(output, "response code: 400") {
		t.Errorf("a call of Nomad's was refused:\n%s", output)
	}
}

// patroniConfig has the shortest times that Patroni takes, and no token.
const patroniConfig = `
scope: shop
name: %[1]s
restapi: {listen: "%[2]s:8008", connect_address: "%[2]s:8008"}
consul: {host: "%[3]s", register_service: true, service_check_interval: 1s}
bootstrap:
  dcs: {ttl: 20, loop_wait: 1, retry_timeout: 5}
  initdb: [no-sync, {auth: trust}]
postgresql:
  listen: "%[2]s:5432"
  connect_address: "%[2]s:5432"
  data_dir: %[4]s/data
  pgpass: %[4]s/pgpass
  bin_dir: %[5]s
  basebackup: {checkpoint: fast}
  pg_hba: ["local all all trust", "host all all 127.0.0.0/8 trust", "host replication all 127.0.0.0/8 trust"]
  parameters: {unix_socket_directories: %[4]s, fsync: "off", shared_buffers: 16MB}
  authentication: {superuser: {username: me}, replication: {username: copier, password: unused}}
`

func TestPatroniFailsOver(t *testing.T) {
	t.Parallel()
	const secret = "0d3c9c0e-5b0b-4f4e-9d57-3f1f0c1c7a11"
	dev := StartDev(t, WithKeys(Keygen(t)), WithoutWork, WithFlags("-hcl", `acl { tokens { default = "`+secret+`" } }`))
	dev.NewToken("patroni", `session_prefix "" { policy = "write" }
key_prefix "service/shop" { policy = "write" }
service "shop" { policy = "write" }`, "-secret", secret)
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is sound
	Must(t, Equal(len(found) > 0, true))
	patroni, psql := installed(t, "patroni"), Invocation{Binary: filepath.Join(found[0], "psql")}
	patroni.Prefix = []string{"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"} // Postgres refuses root
	if !strings.HasSuffix(strings.TrimSpace(ReadText("/proc/self/uid_map")), "4294967295") {
		patroni.Prefix = []string{"unshare", "--map-user=nobody"} // this root has no other uid to change to
	}
	start := func(name string) (address, dir string) {
		address, dir = LoopbackAddress(), OpenDir(t, Sandbox(t), name)
		Must(t, os.Chmod(dir, 0o777))
		inDir := patroni
		inDir.Prefix = slices.Concat([]string{"env", "-C", dir}, patroni.Prefix)
		inDir.Start(t, WriteFile(t, "patroni.yml", fmt.Sprintf(patroniConfig, name, address, dev.HTTPAddr(), dir, found[0])))
		return address, dir
	}
	query := func(address, sql string) Result {
		return psql.Run(t, "-XAtq", "-h", address, "-U", "me", "-c", sql, "postgres")
	}
	awaitRole := func(role, address string) {
		t.Helper()
		Eventually(t, address+" to be the "+role, func() error {
			answer, err := dev.Dig("udp", role+".shop.service.consul", dns.TypeA)
			if err != nil {
				return err
			}
			return cmp.Or(Equal(len(answer.Answer), 1), Contains(answer.String(), "\t"+address+"\n"))
		})
	}

	first, firstDir := start("first")
	awaitRole("master", first)
	second, _ := start("second")
	awaitRole("replica", second)
	Must(t, Equal(query(first, "create table orders as select 1 as id").Code, 0))
	Eventually(t, "the replica to follow", func() error { return Equal(query(second, "select id from orders").Stdout, "1\n") })

	Must(t, Equal(len(KillProcessesIn(firstDir)), 0))
	awaitRole("master", second)
	Must(t, dev.HoldsKey("service/shop/leader", "second"))
	Must(t, Equal(query(second, "insert into orders values (2); select count(*) from orders").Stdout, "2\n"))
}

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
		watch.AwaitOutput(value[1])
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
				holder.AwaitOutput("held")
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
