//go:build interop

package terraform

import (
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestTerraformWritesKeysInFewTransactions(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	// The first value fits in no transaction, and the others in two.
	m := newModule(t, a, `resource "muster_keys" "many" {
	  prefix = "many/"
	  values = merge({ for i in range(200) : "k${i}" => "one" }, { big = format("%500000s", "one") })
	}`)
	writes := func(value string) int {
		entries, _, err := a.API().Tree(t.Context(), "many/", api.Query{})
		Must(t, err)
		Must(t, Equal(len(entries), 201))
		indexes := map[uint64]bool{}
		for _, entry := range entries {
			Must(t, Equal(strings.TrimSpace(string(entry.Value)), value))
			indexes[entry.ModifyIndex] = true
		}
		return len(indexes)
	}
	m.apply()
	Must(t, Equal(writes("one"), 3))
	m.edit(`"one"`, `"two"`)
	m.tofu("apply", "-auto-approve", "-refresh=false") // so the indexes are those that the writes told
	Must(t, Equal(writes("two"), 3))
	m.tofu("destroy", "-auto-approve")
	Must(t, Equal(a.Get("/v1/kv/many/?keys").Body, ""))

	m.write("main.tf", `resource "muster_keys" "none" { prefix = "none/" }`)
	Must(t, Contains(m.refuses("plan"), "values is required"))
}

func TestTerraformShowsNoSecret(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	m := newModule(t, a, `
		resource "muster_keys" "web" {
		  prefix = "web/"
		  values = { password = "swordfish" }
		}
		data "muster_keys" "web" { prefix = muster_keys.web.id }
		resource "muster_job" "once" {
		  name    = "once"
		  command = ["grep", "-q", "sword", "password"]
		  env     = { PASSWORD = "swordfish" }
		  file {
		    path    = "password"
		    content = "swordfish"
		  }
		}`)
	shown := m.apply() + m.tofu("show")
	m.wantsNothing()
	m.edit("swordfish", "swordfish2")
	shown += m.apply()
	Must(t, Contains(shown, "2 added", "2 changed", "(sensitive value)"))
	Must(t, Equal(strings.Contains(shown, "swordfish"), false))
}
