//go:build interop

package terraform

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// platform is the manual's example, with a web server that needs no other program.
func platform(t *testing.T) string {
	example := ReadText(filepath.Join(ModuleRoot, "examples/terraform/main.tf"))
	server := regexp.MustCompile(`\["busybox".*\]`)
	Must(t, Contains(server.FindString(example), "httpd"))
	return server.ReplaceAllLiteralString(example, WebStandIn.HCL())
}

func startKeyedDev(t *testing.T) *Agent { return StartDev(t, WithKeys(Keygen(t))) }

// tracing has OpenTofu log its calls to plugins, and returns a check that it has made some.
func (m *module) tracing() (called func(calls ...string) error) {
	log := filepath.Join(m.dir, "trace")
	m.Invocation = m.WithEnv("TF_LOG_CORE=trace", "TF_LOG_PATH="+log)
	return func(calls ...string) error {
		for _, call := range calls {
			if !strings.Contains(ReadText(log), "GRPC"+call+"\n") {
				return fmt.Errorf("OpenTofu has not called %s", call)
			}
		}
		return nil
	}
}

func TestTerraformAppliesAndDestroysEverything(t *testing.T) {
	t.Parallel()
	a := startKeyedDev(t)
	m := newModule(t, a, "")
	m.write("provider.tf", ReadText(filepath.Join(ModuleRoot, "examples/terraform/versions.tf")))
	m.write("main.tf", platform(t))
	m.tofu("init")
	called := m.tracing()
	applied := m.apply()
	Must(t, Contains(applied, "muster_fleet.web (muster): warming web on "+a.Name, "8 added"))
	m.wantsNothing()

	ready := a.AwaitReady("web", 2)
	Must(t, Contains(m.tofu("output", "-json"), ready[0].ID, fmt.Sprint(a.Address, ":", ready[1].Ports["http"]), `"db1"`, `"running"`, `"hello"`))
	Must(t, Contains(a.Muster("kv", "get", "terraform/platform"), "muster_acl_token"))
	Must(t, Contains(a.Get("/v1/application/web").Body, `"terraform-module":"platform"`))
	Must(t, Contains(a.Get("/v1/catalog/node/db1").Body, `"terraform-module":"platform"`))
	secret := m.tofu("output", "-raw", "token")
	Must(t, Equal(a.Command("MUSTER_TOKEN="+secret).OK(t, "kv", "get", "web/greeting"), "hello\n"))
	Must(t, Equal(strings.Contains(applied+m.tofu("show"), secret), false))

	m.edit(`"64MiB"`, `"65MiB"`)
	m.edit(`"hello"`, `"hi"`)
	Must(t, Contains(m.apply(), "2 changed"))
	m.wantsNothing()
	Must(t, Contains(m.tofu("destroy", "-auto-approve"), "8 destroyed"))
	for _, path := range []string{"/v1/application/web", "/v1/application/migrate", "/v1/kv/web/greeting", "/v1/acl/policy/name/web"} {
		Must(t, Equal(a.Get(path).Status, http.StatusNotFound))
	}
	Must(t, Equal(strings.Contains(a.Muster("queues"), "live") || strings.Contains(a.Muster("catalog", "nodes"), "db1"), false))
	Must(t, called("Provider: GetProviderSchema", "Provider: ValidateProviderConfig", "Provider: ValidateResourceConfig",
		"Provider: ValidateDataResourceConfig", "Provider: UpgradeResourceState", "Provider: ConfigureProvider", "Provider: ReadResource",
		"Provider: PlanResourceChange", "Provider: ApplyResourceChange", "Provider: ReadDataSource"))
}

// changeExternal changes one setting of each resource of the platform.
func changeExternal(t *testing.T, a *Agent, accessor string) {
	client, ctx := a.API(), t.Context()
	a.Muster("scale", "web", "3")
	job, _, err := client.Definition(ctx, "migrate", api.Query{})
	Must(t, err)
	job.Spec.Priority = 5
	queues, _, err := client.Queues(ctx, api.Query{})
	Must(t, err)
	queues[1].Max.CPU = "90%"
	_, err = client.ApplyWorkload(ctx, api.Workload{Specs: []api.Spec{job.Spec}, Queues: []api.QueueSpec{queues[1].QueueSpec}})
	Must(t, err)
	Must(t, a.Put("/v1/catalog/register", `{"Node": "db1", "Address": "192.0.2.99", "NodeMeta": {"rack": "r1"},
		"Service": {"Service": "postgres", "Port": 1, "Tags": ["primary"]}}`).Err)
	a.Muster("kv", "put", "web/greeting", "go away")
	a.Muster("acl", "policy", "update", "-name", "web", "-description", "changed")
	a.Muster("acl", "token", "update", "-id", accessor, "-description", "changed")
}

func accessorOf(t *testing.T, a *Agent, user string) string {
	tokens, err := a.API().Tokens(t.Context())
	Must(t, err)
	for _, token := range tokens {
		if token.User == user {
			return token.AccessorID
		}
	}
	t.Fatalf("%s has no token", user)
	return ""
}

var platformIDs = map[string]string{
	"muster_queue.live": "live", "muster_fleet.web": "web", "muster_job.migrate": "migrate", "muster_node.db": "db1",
	"muster_service.postgres": "db1/postgres", "muster_keys.web": "web/", "muster_acl_policy.web": "web", "muster_acl_token.web": "",
}

func TestTerraformSeesDriftAndDeletion(t *testing.T) {
	t.Parallel()
	a := startKeyedDev(t)
	m := newModule(t, a, platform(t))
	m.apply()
	accessor := accessorOf(t, a, "web")
	changeExternal(t, a, accessor)
	Must(t, Equal(m.plan(), map[string]string{
		"muster_queue.live": "[max]", "muster_fleet.web": "[replicas]", "muster_job.migrate": "[priority]", "muster_node.db": "[address]",
		"muster_service.postgres": "[port]", "muster_keys.web": "[values versions]", "muster_acl_policy.web": "[description]", "muster_acl_token.web": "[description]",
	}))
	m.tofu("apply", "plan")
	m.wantsNothing()

	a.Muster("stop", "web")
	Must(t, Equal(m.plan(), map[string]string{"muster_fleet.web": "[stopped]"}))
	for _, command := range []string{
		"delete web", "delete migrate", "delete -queue live", "kv delete -recurse web/", "acl token delete -id " + accessor, "acl policy delete -name web",
	} {
		a.Muster(strings.Fields(command)...)
	}
	Must(t, a.Put("/v1/catalog/deregister", `{"Node": "db1"}`).Err)
	creates := map[string]string{}
	for address := range platformIDs {
		creates[address] = "create"
	}
	Must(t, Equal(m.plan(), creates))
}

func TestTerraformImportsEverything(t *testing.T) {
	t.Parallel()
	a := startKeyedDev(t)
	first := newModule(t, a, platform(t))
	first.apply()
	accessor := accessorOf(t, a, "web")
	changeExternal(t, a, accessor)
	var imports strings.Builder
	for address, id := range platformIDs {
		if id == "" {
			id = accessor
		}
		fmt.Fprintf(&imports, "import {\n  to = %s\n  id = %q\n}\n", address, id)
	}
	m := newModule(t, a, imports.String())
	called := m.tracing()
	m.wantsNothing("-generate-config-out=generated.tf")
	Must(t, Contains(m.apply(), "8 imported, 0 added, 0 changed"))
	m.wantsNothing()
	Must(t, called("Provider: ImportResourceState"))
	Must(t, Contains(m.refuses("import", "-state=other", "muster_fleet.web", "migrate"), "non-existent remote object"))
}

func TestTerraformTakesNoRefusalForADeletion(t *testing.T) {
	t.Parallel()
	a := startKeyedDev(t)
	m := newModule(t, a, platform(t))
	m.apply()
	a.Muster("acl", "policy", "create", "-name", "little", "-rules", `queue "default" { policy = "submit" }`)
	token, err := a.API().CreateToken(t.Context(), &api.Token{Links: api.Links{Policies: []api.Link{{Name: "little"}}}})
	Must(t, err)
	m.Invocation = m.WithEnv("MUSTER_TOKEN=" + token.SecretID)
	// Without references between them, one failure keeps no other from being read.
	m.write("main.tf", `data "muster_nodes" "all" {}`)
	for address := range platformIDs {
		kind, _, _ := strings.Cut(address, ".")
		Must(t, Contains(m.refuses("plan", "-refresh-only", "-target="+address), "Cannot read "+kind, "Permission denied"))
	}
	Must(t, Contains(m.refuses("plan", "-target=data.muster_nodes.all"), "Cannot read muster_nodes", "Permission denied"))
}

func TestTerraformOverwritesNothingUnseen(t *testing.T) {
	t.Parallel()
	a := startKeyedDev(t)
	// Without references between them, one failure keeps no other from being written.
	config := fmt.Sprintf(`
		resource "muster_fleet" "web" {
		  name    = "web"
		  command = %s
		  labels  = { v = "one" }
		}
		resource "muster_queue" "live" {
		  name   = "live"
		  labels = { v = "one" }
		}
		resource "muster_keys" "web" {
		  prefix = "web/"
		  values = { a = "one", b = "one" }
		}
		resource "muster_node" "db" {
		  name    = "db1"
		  address = "one"
		}
		resource "muster_acl_policy" "web" {
		  name        = "web"
		  description = "one"
		}
		resource "muster_job" "once" {
		  name    = "once"
		  command = ["true"]
		  labels  = { v = "one" }
		}
		resource "muster_service" "postgres" {
		  name = "postgres"
		  node = "db2"
		  tags = ["one"]
		}
		resource "muster_acl_token" "web" {
		  user        = "web"
		  description = "one"
		}`, IdleStandIn.HCL())
	Must(t, a.Put("/v1/catalog/register", `{"Node": "db2", "Address": "db2"}`).Err)
	m := newModule(t, a, config)
	m.apply()
	accessor := accessorOf(t, a, "web")
	Must(t, Contains(newModule(t, a, config).refuses("apply", "-auto-approve"), "fleet web exists already; import it",
		"job once exists", "queue live exists", "key web/a exists", "node db1 exists", "postgres exists", `"web" already exists`))

	a.Muster("scale", "web", "3")
	m.edit(`"one"`, `"two"`)
	m.apply()
	a.AwaitReady("web", 3)

	m.edit(`"two"`, `"three"`)
	m.plan()
	a.Muster("apply", WriteWorkload(t, `
		queue "live" {}
		fleet "web" { command = %s }
		job "once" { command = ["true"] }`, IdleStandIn.HCL()))
	a.Muster("acl", "token", "update", "-id", accessor, "-description", "theirs")
	Must(t, a.Put("/v1/catalog/register", `{"Node": "db2", "Address": "db2", "Service": {"Service": "postgres", "Tags": ["theirs"]}}`).Err)
	a.Muster("kv", "put", "web/b", "theirs")
	a.Muster("acl", "policy", "update", "-name", "web", "-description", "theirs")
	Must(t, a.Put("/v1/catalog/register", `{"Node": "db1", "Address": "theirs"}`).Err)
	Must(t, Contains(m.refuses("apply", "plan"), "fleet web since the plan", "queue live since", "key web/b since", "node db1 since", "policy web since",
		"job once since", "postgres since", "token "+accessor+" since"))
	for _, path := range []string{"/v1/acl/policy/name/web", "/v1/acl/token/" + accessor, "/v1/catalog/node/db1", "/v1/catalog/service/postgres"} {
		Must(t, Contains(a.Get(path).Body, `"theirs"`))
	}
	Must(t, Equal(a.Muster("kv", "get", "-recurse", "web/"), "web/a:two\nweb/b:theirs\n"))
}

func TestTerraformSaysWhy(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	m := newModule(t, a, `
		resource "muster_job" "oven" {
		  name    = "oven"
		  command = ["sh", "-c", "echo the oven is cold >&2; exit 3"]
		}
		resource "muster_fleet" "huge" {
		  name    = "huge"
		  command = ["true"]
		  cpu     = 0
		  timeout = "3s"
		}
		resource "terraform_data" "step" {
		  provisioner "muster" { command = ["false"] }
		}`)
	Must(t, Contains(m.refuses("plan"), "9: cpu = 0", "outside 0.001"))
	m.edit("= 0\n", "= 1000\n")
	Must(t, Contains(m.refuses("apply", "-auto-approve"), "stderr | the oven is cold", "the timeout of 3s is over", "1000 cpu", "exit status 1"))
	Must(t, Equal(m.plan(), map[string]string{"muster_job.oven": "delete create", "muster_fleet.huge": "delete create", "terraform_data.step": "delete create"}))
}

func TestTerraformInterrupted(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	m := newModule(t, a, fmt.Sprintf(`
		resource "muster_job" "long" {
		  name    = "long"
		  command = %s
		}
		resource "terraform_data" "step" {
		  provisioner "muster" { command = %s }
		}`, IdleStandIn.HCL(), IdleStandIn.HCL("step-under-way")))
	applying := m.Start(t, "apply", "-auto-approve")
	var running []api.Container
	Eventually(t, "both to run", func() (err error) {
		if running, err = a.Containers(""); err != nil || len(running) != 2 || running[0].Process.PID == 0 || running[1].Process.PID == 0 {
			return fmt.Errorf("the containers are %+v (%w)", running, err)
		}
		return Contains(applying.Output(), "(muster): step-under-way")
	})
	// These words come of the two calls named Stop.
	Must(t, Contains(applying.Interrupt().Stderr, "the wait was interrupted", "the container has ended"))
	for _, c := range running {
		Must(t, Equal(ProcessRuns(c.Process.PID), c.Application == "long"))
	}
	Must(t, Equal(m.plan(), map[string]string{"muster_job.long": "delete create", "terraform_data.step": "delete create"}))
	m.tofu("destroy", "-auto-approve")
	Must(t, Equal(strings.TrimSpace(a.Get("/v1/applications").Body), "[]"))
}

func TestTerraformSeesAStoppedScheduleAndAProvisionersTimeLimit(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	m := newModule(t, a, fmt.Sprintf(`
		resource "muster_job" "yearly" {
		  name     = "yearly"
		  schedule = "0 0 1 1 *"
		  command  = ["true"]
		}
		resource "terraform_data" "step" {
		  provisioner "muster" {
		    command    = %s
		    time_limit = "1s"
		  }
		}`, IdleStandIn.HCL()))
	Must(t, Contains(m.refuses("apply", "-auto-approve"), "time limit"))
	a.Muster("stop", "yearly")
	Must(t, Equal(m.plan()["muster_job.yearly"], "[stopped]"))
}

func TestTerraformManagesSecretsIntentionsAndTheMesh(t *testing.T) {
	t.Parallel()
	a := startKeyedDev(t)
	m := newModule(t, a, `resource "muster_secret" "db" {
		name  = "shop/db"
		value = "hunter2"
	}
	resource "muster_intention" "reports" {
		source      = "reports"
		destination = "db"
		action      = "allow"
	}
	resource "muster_fleet" "db" {
		name     = "db"
		command  = ["true"]
		replicas = 0
		port {
			name  = "sql"
			allow = ["app"]
		}
		upstream { name = "cache" }
	}`)
	Must(t, Equal(strings.Contains(m.apply(), "hunter2"), false))
	m.wantsNothing()
	a.Muster("intention", "check", "app", "db")
	a.Muster("intention", "create", "-deny", "-replace", "reports", "db")
	a.Muster("secret", "put", "shop/db", "other")
	Must(t, Contains(m.apply(), "2 changed"))
	a.Muster("intention", "check", "reports", "db")
	Must(t, Equal(a.Muster("secret", "get", "shop/db"), "hunter2"))
	m.tofu("state", "rm", "muster_intention.reports", "muster_secret.db")
	m.tofu("import", "muster_intention.reports", "reports/db")
	m.tofu("import", "muster_secret.db", "shop/db")
	m.wantsNothing()
	m.edit(`["app"]`, `[]`)
	Must(t, Contains(m.refuses("plan"), "empty"))
	m.edit(`[]`, `["app"]`)
	m.tofu("destroy", "-auto-approve")
	Must(t, Equal(a.Get("/v1/connect/intentions").Body+a.Get("/v1/secrets").Body, "[][]"))
}
