//go:build interop

package e2e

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
	dev, address := startDev(t, withoutWork), loopbackAddress()
	must(t, dev.put("/v1/kv/shop/greeting", "hello").Err)
	nomad := installed(t, "nomad").withEnv("NOMAD_ADDR=http://" + address + ":4646")
	running := nomad.start(t, "agent", "-config", writeFile(t, "nomad.hcl", fmt.Sprintf(nomadConfig, openDir(t, sandbox(t), "nomad"), address, dev.httpAddr())))
	dev.awaitPassing("nomad-client", 1)
	eventually(t, "Nomad's node", func() error { return contains(nomad.run(t, "node", "status").Stdout, "ready") })

	must(t, contains(nomad.ok(t, "job", "run", writeFile(t, "shop.nomad", fmt.Sprintf(nomadJob, installed(t, "busybox").Binary))), "successful"))
	instance := dev.awaitPassing("shop", 1)[0]
	must(t, equal(fetch(t.Context(), http.MethodGet, "http://"+instance+"/greeting", "", nil).Body, "hello"))
	must(t, dev.resolves("v1.shop.service.consul", dns.RcodeSuccess))

	nomad.ok(t, "job", "stop", "-detach", "shop")
	eventually(t, "the service to go", func() error { return equal(dev.get("/v1/catalog/service/shop").Body, "[]") })
	eventually(t, "the task to end", func() error { return contains(nomad.run(t, "job", "allocs", "shop").Stdout, "complete") })
	if output := running.output(); strings.Contains(output, "response code: 400") {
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
	dev := startDev(t, withKeys(keygen(t)), withoutWork, withFlags("-hcl", `acl { tokens { default = "`+secret+`" } }`))
	dev.newToken("patroni", `session_prefix "" { policy = "write" }
key_prefix "service/shop" { policy = "write" }
service "shop" { policy = "write" }`, "-secret", secret)
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is sound
	must(t, equal(len(found) > 0, true))
	patroni, psql := installed(t, "patroni"), invocation{Binary: filepath.Join(found[0], "psql")}
	patroni.Prefix = []string{"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"} // Postgres refuses root
	if !strings.HasSuffix(strings.TrimSpace(readText("/proc/self/uid_map")), "4294967295") {
		patroni.Prefix = []string{"unshare", "--map-user=nobody"} // this root has no other uid to change to
	}
	start := func(name string) (address, dir string) {
		address, dir = loopbackAddress(), openDir(t, sandbox(t), name)
		must(t, os.Chmod(dir, 0o777))
		inDir := patroni
		inDir.Prefix = slices.Concat([]string{"env", "-C", dir}, patroni.Prefix)
		inDir.start(t, writeFile(t, "patroni.yml", fmt.Sprintf(patroniConfig, name, address, dev.httpAddr(), dir, found[0])))
		return address, dir
	}
	query := func(address, sql string) result {
		return psql.run(t, "-XAtq", "-h", address, "-U", "me", "-c", sql, "postgres")
	}
	awaitRole := func(role, address string) {
		t.Helper()
		eventually(t, address+" to be the "+role, func() error {
			answer, err := dev.dig("udp", role+".shop.service.consul", dns.TypeA)
			if err != nil {
				return err
			}
			return cmp.Or(equal(len(answer.Answer), 1), contains(answer.String(), "\t"+address+"\n"))
		})
	}

	first, firstDir := start("first")
	awaitRole("master", first)
	second, _ := start("second")
	awaitRole("replica", second)
	must(t, equal(query(first, "create table orders as select 1 as id").Code, 0))
	eventually(t, "the replica to follow", func() error { return equal(query(second, "select id from orders").Stdout, "1\n") })

	must(t, equal(len(killProcessesIn(firstDir)), 0))
	awaitRole("master", second)
	must(t, dev.holdsKey("service/shop/leader", "second"))
	must(t, equal(query(second, "insert into orders values (2); select count(*) from orders").Stdout, "2\n"))
}
