package config

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/node/keeper"
)

func load(t *testing.T, files map[string]string, args ...string) (*Config, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	source := Flags(fs)
	if err := fs.Parse(append(args, "-config-dir", dir)); err != nil {
		t.Fatal(err)
	}
	return source.Check()
}

func TestLaterFilesWinListsAppendAndFlagsBeatBoth(t *testing.T) {
	c, err := load(t, map[string]string{
		"1.hcl": `datacenter = "one"
node_name = "file"
retry_join = ["a"]
node_meta { rack = "1", row = "a:b" }
ports { http = 1, dns = -1 }
dns_config { allow_stale = false, service_ttl { "*" = "5s" } }`,
		"2.json":    "\ufeff" + `{"datacenter": "two", "retry_join": ["b"], "ports": {"http": 2}, "node_meta": {"rack": "2"}, "domain": null}`,
		"notes.txt": "not read",
	}, "-node", "flag", "-retry-join", "c")
	if err != nil {
		t.Fatal(err)
	}
	got := []any{c.Datacenter, c.NodeName, c.RetryJoin, c.NodeMeta, c.Ports.HTTP, c.Ports.DNS, c.DNS.DisableStale, c.DNS.ServiceTTL["*"], c.Domain}
	want := []any{"two", "flag", []string{"a", "b", "c"}, map[string]string{"rack": "2", "row": "a:b"}, 2, -1, true, 5 * time.Second, "consul"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSettingsThatStopTheStart(t *testing.T) {
	for text, want := range map[string]string{
		"\n\ndatacentre = \"a\"":                                `a.hcl:3: "datacentre" is not a setting. Did you mean "datacenter"?`,
		`dns_config { node_tl = "1s" }`:                         `Did you mean "node_ttl"?`,
		`bind = "127.0.0.1"`:                                    `In a file it is "bind_addr"`,
		`ports = 8500`:                                          "must be a block",
		`ports { http = "web" }`:                                `ports.http: "web"`,
		`log_level = ["info"]`:                                  "give one value",
		`retry_interval = 30`:                                   "retry_interval",
		`encrypt = "c2VjcmV0"`:                                  "muster keygen",
		`acl { enabled = true }`:                                "muster keygen",
		`tls { defaults { verify_incoming = true } }`:           "muster keygen",
		`primary_datacenter = "other"`:                          "one datacenter",
		`watches = [{ type = "nodes" }]`:                        "muster watch",
		`http_config { block_endpoints = ["/v1/kv"] }`:          "would not enforce",
		`retry_join = ["provider=aws tag_key=consul"]`:          "cloud provider",
		"server = true\nleave_on_terminate = true":              "keeps its vote",
		`addresses { http = "0.0.0.0" }`:                        "addresses.http 0.0.0.0 would let anyone",
		`addresses { http = "unix:///run/a.sock" }`:             "no Unix socket",
		`acl { tokens { default = "x" } }`:                      "muster keygen",
		`allow_host = ["consul:8500"]`:                          "without a port",
		`allow_path = ["eng,ops:/srv"]`:                         "one queue each time",
		`allow_path = ["/srv", "eng:/srv/"]`:                    "both open to all and tied",
		`registry_mirror = ["https://mirror.example"]`:          "docker.io=mirror",
		`registry_helper = ["example.com=no-such"]`:             "docker-credential-no-such",
		`snapshot_retain = 3`:                                   "without -snapshot-interval",
		"server = true\nbootstrap = true\nbootstrap_expect = 3": "drop one",
		`client_addr = "0.0.0.0"`:                               "-key-file",
		"server = true\nsnapshot_interval = \"100ms\"":          "at least 1s",
	} {
		if _, err := load(t, map[string]string{"a.hcl": text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAllowedPathsKeepClearOfSnapshots(t *testing.T) {
	if !keeper.Supported {
		t.Skip("containers run only on Linux")
	}
	shared := t.TempDir()
	_, err := load(t, nil, "-server", "-allow-path", shared, "-snapshot-interval", "1h", "-snapshot-dir", filepath.Join(shared, "backups"))
	if err == nil || !strings.Contains(err.Error(), "would show containers -snapshot-dir") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestConsulSettingsThatMeanNothingGetOneWarningEach(t *testing.T) {
	const text = `performance { raft_multiplier = 1 }
acl { enabled = false }
primary_datacenter = "dc1"
watches = []`
	c, err := load(t, map[string]string{"a.hcl": text, "b.hcl": text + "\nencrypt = \"c2VjcmV0\""}, "-key-file", "server.key")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"performance", "acl.enabled", "primary_datacenter", "watches", "encrypt"} {
		if n := strings.Count(strings.Join(c.Warnings, "\n"), " "+key+" "); n != 1 {
			t.Errorf("%s has %d warnings among %q", key, n, c.Warnings)
		}
	}
}

func TestSettingsOfAnotherRoleAreNamed(t *testing.T) {
	c, err := load(t, map[string]string{"a.hcl": "cpu = 2\nraft_trailing_logs = 5\nadvertise_addr = \"\""}, "-work=false")
	want := []string{"this agent takes no work, so these settings have no effect: cpu", "this agent is no server, so these settings have no effect: raft_trailing_logs"}
	if err != nil {
		t.Fatal(err)
	} else if !reflect.DeepEqual(c.Warnings, want) {
		t.Errorf("got %q, want %q", c.Warnings, want)
	}
}
