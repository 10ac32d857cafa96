//go:build slow

package apps

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestOneDirectoryRunsAsStagingAndAsProduction(t *testing.T) {
	t.Parallel()
	a, dir := StartDev(t), t.TempDir()
	for name, text := range map[string]string{
		"variables.hcl": `
			variable "env" { description = "Which copy this is" }
			variable "replicas" { default = 1 }
			variable "version" { default = 1.10 }
			locals { migrate = "${var.env}-migrate" }`,
		"work.hcl": fmt.Sprintf(`
			job "migrate" {
				name    = local.migrate
				command = ["sh", "-c", file("migrate.sh")]
				env     = { VERSION = var.version }
			}
			fleet "app" {
				name  = "${var.env}-app"
				after = [local.migrate]
				count = var.replicas
				%s
				update { min_uptime = "0s" }
			}`, shell("true"+idle)),
		"migrate.sh":    "echo \"migrated to ${VERSION}.\"\r\n",
		"prod.vars.hcl": "env = \"prod\"\nreplicas = 5\nversion = 2.0\n",
	} {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	prod := func(command string) string {
		return a.Muster(command, "-var-file", filepath.Join(dir, "prod.vars.hcl"), "-var", "replicas=2", dir)
	}

	Must(t, Contains(a.Refuses("validate", dir), "variables.hcl:2:", "Which copy this is", "-var env=VALUE"))
	Must(t, Contains(a.Refuses("apply", "-var", "evn=prod", dir), `Did you mean "env"?`))
	Must(t, Contains(a.Refuses("plan", "-var", "env", dir), "write NAME=VALUE"))
	Must(t, Contains(a.Refuses("validate", "-var", "env=prod", WriteFile(t, "agent.hcl", `node_name = "a"`)), "-var has no effect"))
	Must(t, Contains(prod("validate"), "is valid"))

	a.Muster("apply", "-var", "env=staging", filepath.Join(dir, "work.hcl"), filepath.Join(dir, "variables.hcl"))
	Must(t, Contains(prod("plan"), "fleet prod-app: would be created"))
	prod("apply")
	a.AwaitReady("staging-app", 1)
	a.AwaitReady("prod-app", 2)
	Must(t, Contains(a.Muster("logs", "staging-migrate"), "migrated to 1.10."))
	Must(t, Contains(a.Muster("logs", "prod-migrate"), "migrated to 2.0."))
	Must(t, Contains(prod("plan"), "job prod-migrate: unchanged", "fleet prod-app: unchanged"))
}
