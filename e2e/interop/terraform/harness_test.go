//go:build interop

package terraform

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// module is a directory in which OpenTofu runs, with a home of its own in which muster has been installed.
type module struct {
	Invocation
	t   *testing.T
	dir string
}

func newModule(t *testing.T, a *Agent, config string) *module {
	t.Helper()
	tofu, err := exec.LookPath("tofu")
	Must(t, err)
	dir := OpenDir(t, Sandbox(t), "module")
	in := a.Command("HOME="+OpenDir(t, Sandbox(t), "home"), "XDG_DATA_HOME=", "XDG_CONFIG_HOME=", "TF_CLI_CONFIG_FILE=", "CHECKPOINT_DISABLE=1",
		"CONSUL_HTTP_ADDR="+a.HTTPAddr(), "CONSUL_HTTP_TOKEN="+a.Header.Get("X-Consul-Token"), "TF_INPUT=0", "TF_CLI_ARGS=-no-color")
	in.OK(t, "terraform", "install")
	in.Prefix, in.Binary = []string{"env", "-C", dir}, tofu
	m := &module{in, t, dir}
	m.write("provider.tf", `terraform {
  required_providers {
    muster = { source = "muster-cluster/muster" }
  }
}`)
	m.write("main.tf", config)
	m.tofu("init")
	return m
}

func (m *module) write(name, text string) {
	m.t.Helper()
	Must(m.t, os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o644))
}

func (m *module) edit(from, to string) {
	m.t.Helper()
	text := ReadText(filepath.Join(m.dir, "main.tf"))
	Must(m.t, Contains(text, from))
	m.write("main.tf", strings.ReplaceAll(text, from, to))
}

func (m *module) tofu(args ...string) string {
	m.t.Helper()
	return m.OK(m.t, args...)
}

// refuses returns a complaint on one line, as it was before OpenTofu wrapped it.
func (m *module) refuses(args ...string) string {
	m.t.Helper()
	return strings.Join(strings.Fields(m.Fails(m.t, args...)), " ")
}

func (m *module) apply() string {
	m.t.Helper()
	return m.tofu("apply", "-auto-approve")
}

// plan saves a plan as "plan". For each resource that would change, it gives the actions or, of an update, the attributes.
func (m *module) plan(flags ...string) map[string]string {
	m.t.Helper()
	m.tofu(append([]string{"plan", "-out=plan"}, flags...)...)
	var plan struct {
		Changes []struct {
			Address string
			Change  struct {
				Actions       []string
				Before, After map[string]json.RawMessage
			}
		} `json:"resource_changes"`
	}
	Must(m.t, json.Unmarshal([]byte(m.tofu("show", "-json", "plan")), &plan))
	changes := map[string]string{}
	for _, c := range plan.Changes {
		switch what := c.Change.Actions; what[0] {
		case "no-op", "read":
		case "update":
			// What is not known until the apply is missing from After.
			changes[c.Address] = fmt.Sprint(slices.DeleteFunc(slices.Sorted(maps.Keys(c.Change.After)), func(name string) bool {
				return reflect.DeepEqual(c.Change.Before[name], c.Change.After[name])
			}))
		default:
			changes[c.Address] = strings.Join(what, " ")
		}
	}
	return changes
}

func (m *module) wantsNothing(flags ...string) {
	m.t.Helper()
	Must(m.t, Equal(m.plan(flags...), map[string]string{}))
}
